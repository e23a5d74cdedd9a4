import numpy as np
import pytest

from benchmarks.repeat_elements import RepeatElements


@pytest.mark.parametrize("mode", RepeatElements.axes["mode"])
@pytest.mark.parametrize("method", RepeatElements.axes["method"])
def test_each_variant_repeats_its_current_input(set_up, method, mode):
    workload = set_up(RepeatElements, method, mode)
    seeded = np.random.RandomState(0).random_sample((5, 1000, 1000))
    assert np.array_equal(workload.time_repeat("cpu", method, mode), seeded.repeat(2, axis=1))

    # A folded or cached result would stay as it was.
    if mode == "session":
        assign = workload.input.initializer
        workload.session.run(assign, {assign.inputs[1]: -seeded})
    else:
        workload.input.assign(-seeded)
    assert np.array_equal(workload.time_repeat("cpu", method, mode), -seeded.repeat(2, axis=1))
