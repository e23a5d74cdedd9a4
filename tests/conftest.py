import signal

import pytest

from tests import package_index

# A shell starts background jobs with SIGINT ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def index(monkeypatch):
    with package_index.serving(monkeypatch) as index:
        yield index
