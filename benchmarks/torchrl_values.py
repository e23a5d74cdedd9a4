"""TorchRL's value estimators, looped over time and vectorised."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from .fixtures.rl import TorchRLWorkload
from .harness import Size, api

LAMBDA = 0.95
DONE_SHARE = 0.1
ESTIMATORS = {
    "gae": "generalized_advantage_estimate",
    "vec_gae": "vec_generalized_advantage_estimate",
    "td0": "td0_return_estimate",
    "td1": "td1_return_estimate",
    "vec_td1": "vec_td1_return_estimate",
    "td_lambda": "td_lambda_return_estimate",
    "vec_td_lambda": "vec_td_lambda_return_estimate",
}


def on_random_trajectories(estimator: str, shape: tuple[int, ...], gamma: Any, device: str) -> Callable[[], Any]:
    """The estimator, bound to as much as it takes of inputs that are the same for them all."""
    import torch

    function = api(f"torchrl.objectives.value.functional.{ESTIMATORS[estimator]}")
    inputs = {name: torch.randn(shape).to(device) for name in ("state_value", "next_state_value", "reward")}
    ended = "terminated" if estimator == "td0" else "done"
    inputs |= {ended: (torch.rand(shape) < DONE_SHARE).to(device), "gamma": gamma, "lmbda": LAMBDA}
    accepted = inspect.signature(function).parameters
    return partial(function, **{name: value for name, value in inputs.items() if name in accepted})


class Estimate(TorchRLWorkload):
    """300 trajectories of 500 steps. An operation is one estimate of them all."""

    axes = {"estimator": list(ESTIMATORS)}

    @staticmethod
    def smallest_size(device: str, estimator: str) -> Size | None:
        return "quick" if estimator == "vec_gae" else "standard"

    @staticmethod
    def ops(device: str, estimator: str) -> int:
        return 50 if estimator == "td0" else 1

    def prepare(self, device: str, estimator: str) -> None:
        self.estimate = on_random_trajectories(estimator, (300, 500, 1), 0.95, device)

    def time_estimate(self, device: str, estimator: str) -> Any:
        for _ in range(self.ops(device, estimator)):
            values = self.estimate()
        return values


class Gae(TorchRLWorkload):
    """Trajectories of 512 steps. An operation is one estimate of them all."""

    axes = {"estimator": ["gae", "vec_gae"], "gamma": ["scalar", "tensor"], "trajectories": [1, 32]}

    @staticmethod
    def smallest_size(device: str, estimator: str, gamma: str, trajectories: int) -> Size | None:
        return "standard" if estimator == "vec_gae" or (gamma, trajectories) == ("scalar", 1) else None

    @staticmethod
    def ops(device: str, estimator: str, gamma: str, trajectories: int) -> int:
        return 20 if (estimator, trajectories) == ("vec_gae", 1) else 3

    def prepare(self, device: str, estimator: str, gamma: str, trajectories: int) -> None:
        import torch

        shape = (trajectories, 512, 1)
        discount = torch.full(shape, 0.99, device=device) if gamma == "tensor" else 0.99
        self.estimate = on_random_trajectories(estimator, shape, discount, device)

    def time_gae(self, device: str, estimator: str, gamma: str, trajectories: int) -> Any:
        for _ in range(self.ops(device, estimator, gamma, trajectories)):
            values = self.estimate()
        return values
