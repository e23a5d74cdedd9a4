import itertools
import multiprocessing

import pytest
import torch

from benchmarks.harness import Workload
from benchmarks.torchrl_envs import Rollout, StepAndMaybeReset, StepMdp


def test_a_step_counter_ends_the_episode_and_changes_nothing_else(output_of):
    simple, counted = output_of(Rollout, "simple", 50), output_of(Rollout, "transformed", 50)
    assert simple["action"].shape == (50, 6)
    assert torch.equal(simple["next"]["position"], counted["next"]["position"])
    assert (simple["next"]["done"].sum(), counted["next"]["done"].sum()) == (0, 1)


def test_serial_and_parallel_agree_and_the_workers_are_stopped(output_of):
    others = set(multiprocessing.active_children())
    serial, parallel = output_of(Rollout, "serial", 50), output_of(Rollout, "parallel", 50)
    assert serial["action"].shape == (3, 50, 6)
    torch.testing.assert_close(parallel["next"]["position"], serial["next"]["position"])
    workers = set(multiprocessing.active_children()) - others
    Workload.release()
    assert [worker.is_alive() for worker in workers] == [False] * 3


def test_pendulum_counts_every_step_and_sums_its_rewards(output_of):
    last = output_of(StepAndMaybeReset)
    assert last["step_count"].item() == StepAndMaybeReset.ops("cpu")
    assert last["episode_reward"] < last["reward"] < 0


@pytest.mark.parametrize("nested", [True, False])
def test_each_step_mdp_flag_has_its_effect(nested):
    workload = StepMdp()
    for flags in itertools.product([True, False], repeat=4):
        workload.prepare("cpu", *flags, nested)
        state = workload.time_step_mdp("cpu", *flags, nested)
        fields = state["agent"] if nested else state
        exclude_action, exclude_done, exclude_reward, keep_other = flags
        assert fields["obs"] == 1
        assert [name in fields for name in ("done", "reward", "other")] == [
            not exclude_done,
            not exclude_reward,
            keep_other,
        ]
        assert exclude_action or "action" in fields
