"""Step TorchRL's environments."""

from functools import partial
from typing import Any

from .fixtures.rl import TorchRLWorkload
from .harness import SEED, Size, api

BATCHED_ENVS = 3
EPISODE_STEPS = 50
PENDULUM_STEPS = 25
STEP_MDP_CALLS = 1000


def cheetah(env: str, device: str) -> Any:
    # ParallelEnv's workers can't import this suite, so they get a library callable.
    make = partial(api("torchrl.envs.DMControlEnv"), "cheetah", "run", device=device)
    if env == "transformed":
        return api("torchrl.envs.TransformedEnv")(make(), api("torchrl.envs.StepCounter")(EPISODE_STEPS))
    if env == "serial":
        return api("torchrl.envs.SerialEnv")(BATCHED_ENVS, make)
    if env == "parallel":
        return api("torchrl.envs.ParallelEnv")(BATCHED_ENVS, make)
    return make()


class Rollout(TorchRLWorkload):
    """Random actions in dm_control's cheetah-run. An operation is one rollout."""

    requires = ("torchrl", "dm_control")
    axes = {"env": ["simple", "transformed", "serial", "parallel"], "steps": [50, 1000]}

    @staticmethod
    def smallest_size(device: str, env: str, steps: int) -> Size | None:
        if steps == 1000:
            return "standard"
        return "quick" if env == "simple" else "full"

    def prepare(self, device: str, env: str, steps: int) -> None:
        if device == "mps":
            raise NotImplementedError("dm_control's observations are float64, which mps lacks")
        self.env = cheetah(env, device)
        self.cleanup.callback(lambda: self.env.is_closed or self.env.close())

    def warm_up(self, device: str, env: str, steps: int) -> None:
        self.env.rollout(3)

    def reset(self, device: str, env: str, steps: int) -> None:
        self.env.set_seed(SEED)

    def time_rollout(self, device: str, env: str, steps: int) -> Any:
        return self.env.rollout(steps, break_when_any_done=False).to_dict()


class StepAndMaybeReset(TorchRLWorkload):
    """Pendulum under StepCounter and RewardSum. An operation is one step."""

    @staticmethod
    def ops(device: str) -> int:
        return PENDULUM_STEPS

    def prepare(self, device: str) -> None:
        # The counter has no limit, because step_and_maybe_reset can't reset Pendulum on TorchRL 0.7.
        transforms = api("torchrl.envs.Compose")(api("torchrl.envs.StepCounter")(), api("torchrl.envs.RewardSum")())
        self.env = api("torchrl.envs.TransformedEnv")(api("torchrl.envs.PendulumEnv")(device=device), transforms)
        self.actions = self.env.action_spec.rand((PENDULUM_STEPS,)).unbind()

    def reset(self, device: str) -> None:
        self.env.set_seed(SEED)
        self.first_state = self.env.reset()

    def time_step_and_maybe_reset(self, device: str) -> Any:
        state = self.first_state
        for action in self.actions:
            transition, state = self.env.step_and_maybe_reset(state.set("action", action))
        return transition["next"].to_dict()


class StepMdp(TorchRLWorkload):
    """Turn a transition into the next state. An operation is one step_mdp call."""

    axes = {
        flag: [True, False] for flag in ("exclude_action", "exclude_done", "exclude_reward", "keep_other", "nested")
    }

    @staticmethod
    def smallest_size(device: str, *flags: bool) -> Size | None:
        if flags == (True, False, True, True, False):  # step_mdp's defaults
            return "quick"
        return "standard" if len(set(flags[:-1])) == 1 else "full"

    @staticmethod
    def ops(device: str, *flags: bool) -> int:
        return STEP_MDP_CALLS

    def prepare(
        self,
        device: str,
        exclude_action: bool,
        exclude_done: bool,
        exclude_reward: bool,
        keep_other: bool,
        nested: bool,
    ) -> None:
        def key(name: str) -> Any:
            return ("agent", name) if nested else name

        transition = api("tensordict.TensorDict")({}, [], device=device)
        for name in ("action", "done", "obs", "other"):
            transition[key(name)] = 0
        for name in ("action", "reward", "done", "obs"):
            transition["next", key(name)] = 1
        self.step = partial(
            api("torchrl.envs.step_mdp"),
            transition,
            action_keys=key("action"),
            done_keys=key("done"),
            reward_keys=key("reward"),
            exclude_action=exclude_action,
            exclude_done=exclude_done,
            exclude_reward=exclude_reward,
            keep_other=keep_other,
        )

    def time_step_mdp(self, device: str, *flags: bool) -> Any:
        for _ in range(STEP_MDP_CALLS):
            state = self.step()
        return state.to_dict()
