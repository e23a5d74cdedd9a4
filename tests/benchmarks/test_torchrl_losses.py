import pytest
import torch
from torch._dynamo.utils import counters

from benchmarks.torchrl_losses import Compile, Loss


def trained(workload):
    return [parameter for parameter in workload.parameters if parameter.requires_grad]


@pytest.mark.parametrize("loss", Loss.axes["loss"])
def test_backward_gives_every_parameter_a_gradient(set_up, output_of, loss):
    forward = output_of(Loss, loss, "eager", "forward")
    workload = set_up(Loss, loss, "eager", "backward")
    torch.testing.assert_close(workload.time_loss("cpu", loss, "eager", "backward"), forward)
    assert forward
    gradients = [parameter.grad for parameter in trained(workload)]
    assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients)
    assert any(gradient.any() for gradient in gradients)


def test_a_compiled_loss_agrees_with_eager_and_never_compiles_in_a_timed_call(set_up):
    eager = set_up(Loss, "dqn", "eager", "backward")
    expected = eager.time_loss("cpu", "dqn", "eager", "backward"), [parameter.grad for parameter in trained(eager)]
    counters.clear()
    workload = set_up(Loss, "dqn", "compiled", "backward")
    assert counters["stats"]["unique_graphs"] > 0
    with torch.compiler.set_stance("fail_on_recompile"):
        terms = workload.time_loss("cpu", "dqn", "compiled", "backward")
    torch.testing.assert_close((terms, [parameter.grad for parameter in trained(workload)]), expected)


def test_compile_time_finds_nothing_in_a_cache(set_up):
    set_up(Loss, "dqn", "compiled", "backward")  # fills the usual cache
    workload = set_up(Compile, "dqn")
    counters.clear()
    assert workload.track_compile_time("cpu", "dqn") > 0
    assert counters["inductor"]["fxgraph_cache_miss"] > 0
    assert counters["inductor"]["fxgraph_cache_hit"] == 0


def test_compiling_without_a_compiler_is_a_skip(set_up, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(NotImplementedError, match="needs a C"):
        set_up(Loss, "dqn", "compiled", "forward")
