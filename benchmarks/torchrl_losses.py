"""Evaluate TorchRL's losses, eager and compiled, with and without the backward pass."""

from collections.abc import Callable
from typing import Any

from .fixtures.compiling import MODES, as_graph_step, empty_compile_cache, in_mode, start_compiler
from .fixtures.rl import TorchRLWorkload
from .fixtures.rl_losses import LOSSES
from .harness import Size, tracks


class _Objective(TorchRLWorkload):
    timeout = 1200.0  # the largest loss takes minutes to compile

    def build(self, loss: str, device: str) -> None:
        self.objective = LOSSES[loss](device)
        self.parameters = list(self.objective.module.parameters())
        # A loss builds its value estimator at the first call, which torch.compile can't follow.
        self.objective.module(self.objective.batch)

    def evaluate(self, forward: Callable[[Any], Any], backward: bool) -> dict[str, Any]:
        terms = {name: term for name, term in forward(self.objective.batch).items() if name.startswith("loss")}
        if backward:
            for parameter in self.parameters:
                parameter.grad = None
            total: Any = sum(terms.values())
            total.backward()
        return terms


class Loss(_Objective):
    """An operation is one evaluation, after any compilation. "backward" includes the forward pass."""

    axes = {"loss": list(LOSSES), "mode": MODES, "direction": ["forward", "backward"]}

    @staticmethod
    def smallest_size(device: str, loss: str, mode: str, direction: str) -> Size | None:
        if direction == "backward" and mode == "eager":
            return "quick" if loss in ("dqn", "sac") else "standard"
        return "standard" if loss == "dqn" else "full"

    @staticmethod
    def ops(device: str, loss: str, mode: str, direction: str) -> int:
        return 15 if loss == "dqn" else 3

    def prepare(self, device: str, loss: str, mode: str, direction: str) -> None:
        self.build(loss, device)
        self.forward = self.cleanup.enter_context(in_mode(self.objective.module, mode))
        if mode == "reduce-overhead":
            # A loss overwrites the priorities that it finds, and torch graphs no call that alters its input.
            self.objective.batch.pop("td_error", None)
            self.forward = as_graph_step(self.forward, device)

    def time_loss(self, device: str, loss: str, mode: str, direction: str) -> Any:
        for _ in range(self.ops(device, loss, mode, direction)):
            terms = self.evaluate(self.forward, direction == "backward")
        # Under CUDA graphs the next call overwrites these.
        return {name: term.detach().clone() for name, term in terms.items()}


class Compile(_Objective):
    """The first forward and backward pass under torch.compile, with an empty cache."""

    axes = {"loss": list(LOSSES)}
    shares_process = False

    @staticmethod
    def smallest_size(device: str, loss: str) -> Size | None:
        return "standard" if loss == "dqn" else "full"

    def prepare(self, device: str, loss: str) -> None:
        self.build(loss, device)
        start_compiler(device)

    @tracks("seconds", higher_is_better=False)
    def track_compile_time(self, device: str, loss: str) -> float:
        with empty_compile_cache(), in_mode(self.objective.module, "compiled") as forward:
            start = self.timer()
            self.evaluate(forward, backward=True)
            return self.timer() - start
