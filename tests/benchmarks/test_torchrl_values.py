import pytest
import torch

from benchmarks.torchrl_values import Estimate, Gae


@pytest.mark.parametrize("looped", ["gae", "td1", "td_lambda"])
def test_looped_and_vectorised_estimators_agree(output_of, looped):
    torch.testing.assert_close(output_of(Estimate, f"vec_{looped}"), output_of(Estimate, looped), atol=1e-4, rtol=1e-4)


def test_td0_is_the_reward_and_the_discounted_next_value(set_up):
    workload = set_up(Estimate, "td0")
    inputs = workload.estimate.keywords
    assert inputs["reward"].shape == (300, 500, 1)
    assert inputs["terminated"].float().mean().item() == pytest.approx(0.1, abs=0.01)
    expected = inputs["reward"] + 0.95 * inputs["next_state_value"] * ~inputs["terminated"]
    torch.testing.assert_close(workload.time_estimate("cpu", "td0"), expected)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("gae", "scalar", 1), ("vec_gae", "scalar", 1)),
        (("gae", "scalar", 1), ("vec_gae", "tensor", 1)),
        (("vec_gae", "scalar", 32), ("vec_gae", "tensor", 32)),
    ],
)
def test_gae_is_the_same_however_it_is_computed(output_of, one, other):
    torch.testing.assert_close(output_of(Gae, *one), output_of(Gae, *other), atol=1e-4, rtol=1e-4)
