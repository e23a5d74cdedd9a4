"""What the suite does on `cuda`, with the real frameworks on the CPU and their CUDA calls patched."""

import functools
import os

import pytest
import torch
from torch._dynamo.utils import counters

from benchmarks.fixtures.compiling import as_graph_step
from benchmarks.harness import Framework, TensorFlow, Torch, Workload, frameworks
from benchmarks.repeat_elements import RepeatElements, by_tile
from benchmarks.torchrl_buffers import Iterate, Populate, Sample
from benchmarks.torchrl_losses import Loss


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(frameworks, "_has_nvidia_driver", lambda: True)
    yield
    Workload.release()


@pytest.mark.parametrize("loss", Loss.axes["loss"])
def test_a_graph_step_is_marked_and_leaves_its_batch_alone(set_up, monkeypatch, loss):
    marks = []
    monkeypatch.setattr(torch, "compile", lambda function, mode: function)
    monkeypatch.setattr(torch.compiler, "cudagraph_mark_step_begin", lambda: marks.append(True))
    case = loss, "reduce-overhead", "backward"
    workload = set_up(Loss, *case)

    def tensors():
        return {key: (id(tensor), tensor._version) for key, tensor in workload.objective.batch.items(True, True)}

    before = tensors()
    marks.clear()
    workload.time_loss("cpu", *case)
    assert tensors() == before
    assert len(marks) == Loss.ops("cpu", *case)


def test_a_skipped_graph_fails_the_case_on_cuda_alone():
    from torch._inductor.cudagraph_utils import log_cudagraph_skip_and_bump_counter

    def skipping(batch):
        log_cudagraph_skip_and_bump_counter("skipping cudagraphs due to mutated inputs")

    as_graph_step(skipping, "cpu")({})
    assert counters["inductor"]["cudagraph_skips"]
    assert as_graph_step(len, "cuda")({}) == 0  # an earlier case's skip
    with pytest.raises(RuntimeError, match="skipped a CUDA graph"):
        as_graph_step(skipping, "cuda")({})


@pytest.mark.parametrize("workload", [Sample, Iterate, Populate])
def test_priorities_on_the_gpu_skip_with_a_wheel_that_lacks_them(workload, monkeypatch):
    from torchrl.data.replay_buffers import samplers

    monkeypatch.setattr(samplers, "CudaSumSegmentTreeFp32", None)
    with pytest.raises(NotImplementedError, match="FORCE_CUDA"):
        workload().require_support("cuda", "tensor", "prioritised")
    workload().require_support("cuda", "memmap", "prioritised")
    monkeypatch.delattr(samplers, "CudaSumSegmentTreeFp32")  # as in releases that keep them on the host
    workload().require_support("cuda", "tensor", "prioritised")


def test_a_session_on_a_gpu_computes_but_fetches_nothing(set_up, monkeypatch):
    workload = set_up(RepeatElements, "tile", "session")
    import tensorflow as tf

    v1 = tf.compat.v1
    monkeypatch.setattr(v1, "ConfigProto", functools.partial(v1.ConfigProto, allow_soft_placement=True))
    evaluate = workload.in_session(by_tile, workload.session.run(workload.input), "GPU:0")
    trace, options = v1.RunMetadata(), v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE)
    workload.session.run = functools.partial(workload.session.run, options=options, run_metadata=trace)
    assert evaluate() is None
    assert "Tile" in {node.node_name for device in trace.step_stats.dev_stats for node in device.node_stats}


@pytest.mark.parametrize("framework", [Torch, TensorFlow])
def test_two_cuda_versions_in_one_environment_fail(driver, framework, tmp_path, monkeypatch):
    for version in ("cu12", "cu13"):
        (tmp_path / f"nvidia_cudnn_{version}-9.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RuntimeError, match="overwrite each other"):
        framework("cuda")


@pytest.mark.parametrize(("visible", "chosen"), [(None, "0"), ("3,1", "3"), ("", "")])
def test_a_cuda_case_sees_one_gpu_from_before_its_framework_starts(driver, monkeypatch, visible, chosen):
    seen = []

    class Watching(Framework):
        def __init__(self, device):
            seen.append(os.environ["CUDA_VISIBLE_DEVICES"])

    class Case(Workload):
        framework = Watching

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    Case().setup("cuda")
    assert [*seen, os.environ["CUDA_VISIBLE_DEVICES"]] == [chosen, chosen]
    Workload.release()
    assert os.environ.get("CUDA_VISIBLE_DEVICES") == visible
