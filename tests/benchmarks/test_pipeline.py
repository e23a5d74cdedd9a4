import pytest

from benchmarks.pipeline import LONG_TEXT, SHORT_TEXT, Classify, Memory, Padding, dataset


def test_every_64th_item_is_long_and_sorting_only_moves_them():
    skewed = dataset("skewed", 1000)
    assert [index for index, text in enumerate(skewed) if text == LONG_TEXT] == list(range(0, 1000, 64))
    assert dataset("sorted", 1000) == [SHORT_TEXT] * 984 + [LONG_TEXT] * 16
    assert dataset("uniform", 1000) == [SHORT_TEXT] * 1000


def test_batched_and_unbatched_labels_agree(set_up):
    texts = ["A wonderful film, and I would gladly see it again", "Awful", SHORT_TEXT]
    workload = set_up(Classify, "uniform", 8, 8)
    unbatched, batched = workload.classify(texts, 1), workload.classify(texts, 8)
    assert [item["label"] for item in unbatched[:2]] == ["POSITIVE", "NEGATIVE"]
    assert [item["label"] for item in batched] == [item["label"] for item in unbatched]
    assert [item["score"] for item in batched] == pytest.approx([item["score"] for item in unbatched], abs=1e-4)


def test_a_call_classifies_every_item(output_of):
    assert len(output_of(Classify, "uniform", 8, 8)) == 8


def test_the_padded_share_is_what_the_model_is_fed(set_up, output_of, monkeypatch):
    monkeypatch.setattr("benchmarks.pipeline.LONG_TEXT", SHORT_TEXT * 4)  # the real one takes 10 s
    workload, masks = set_up(Classify, "skewed", 8, 128), []
    workload.classifier.model.register_forward_pre_hook(
        lambda _, __, inputs: masks.append(inputs["attention_mask"]), with_kwargs=True
    )
    workload.time_classify("cpu", "skewed", 8, 128)
    assert [len(mask) for mask in masks] == [8] * 16
    padded = sum(int((mask == 0).sum()) for mask in masks) / sum(mask.numel() for mask in masks)
    assert output_of(Padding, "skewed", 8, 128) == pytest.approx(padded)


def test_the_long_item_has_501_tokens_and_the_short_6(output_of):
    assert output_of(Padding, "skewed", 1024, 1000) == pytest.approx(1 - (16 * 501 + 984 * 6) / (1000 * 501))


def test_peak_memory_includes_the_weights(set_up):
    workload = set_up(Memory, "uniform", 8, 8)
    weights = sum(parameter.nbytes for parameter in workload.classifier.model.parameters())
    assert workload.track_peak_memory("cpu", "uniform", 8, 8) > weights
