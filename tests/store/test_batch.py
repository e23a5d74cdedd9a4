import threading

import pytest

from mlperf_track.store import batch
from mlperf_track.store.batch import Batch


def test_quick_results_share_a_write(monkeypatch):
    monkeypatch.setattr(batch, "INTERVAL_SECONDS", 600)
    monkeypatch.setattr(batch, "LONGEST_WAIT_SECONDS", 600)
    writes = []
    with pytest.raises(KeyboardInterrupt), Batch(writes.append) as pending:
        for number in range(5000):
            pending.add(number)
        raise KeyboardInterrupt
    assert writes == [[0], list(range(1, 5000))]


def test_a_result_is_stored_while_the_next_case_is_still_running(monkeypatch):
    monkeypatch.setattr(batch, "INTERVAL_SECONDS", 600)
    monkeypatch.setattr(batch, "LONGEST_WAIT_SECONDS", 0.01)
    stored = threading.Event()
    with Batch(lambda items: "second" in items and stored.set()) as pending:
        pending.add("first")
        pending.add("second")
        assert stored.wait(60)


def test_a_write_that_failed_in_the_background_is_reported(monkeypatch):
    monkeypatch.setattr(batch, "INTERVAL_SECONDS", 600)
    monkeypatch.setattr(batch, "LONGEST_WAIT_SECONDS", 0.01)
    tried = threading.Event()

    def save(items):
        if "second" in items:
            tried.set()
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"), Batch(save) as pending:
        pending.add("first")
        pending.add("second")
        tried.wait(60)
