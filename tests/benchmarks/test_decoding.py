import socket

import pytest
import torch

from benchmarks.decoding import Decode, Load
from benchmarks.fixtures.hub import model_folder
from benchmarks.fixtures.subtitles import subtitle_lines


def squeezed(text):
    return "".join(text.lower().split())


def test_the_variants_agree_and_give_back_the_lines(output_of):
    array, listed, batched = (
        [str(text) for texts in output_of(Decode, collect) for text in texts] for collect in Decode.axes["collect"]
    )
    assert array == listed == batched
    assert len(listed) == Decode.time_decode.ops
    lines = [squeezed(line) for line in subtitle_lines(2000, seed=0)]
    assert all(text and any(line.startswith(squeezed(text)) for line in lines) for text in listed)
    assert any("'" in text for text in listed)  # where releases' outputs differ


def test_an_epoch_is_shuffled_batches_of_40_rows(output_of, set_up):
    batches = output_of(Load)
    assert [batch.shape for batch in batches] == [(40, 64)] * Load.time_draw_batch.ops
    drawn, stored = torch.cat(batches).tolist(), set_up(Load).loader.dataset.tolist()
    assert drawn != stored
    assert sorted(drawn) == sorted(stored)


def test_a_cached_tokenizer_opens_no_connection(set_up, monkeypatch):
    set_up(Decode, "list")
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    assert set_up(Decode, "list").batches
    assert attempts == []


def test_an_uncached_model_without_the_hub_is_a_skip(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(NotImplementedError, match=r"can't download vocab\.txt of google-bert/bert-large-uncased"):
        model_folder("google-bert/bert-large-uncased", "vocab.txt")
