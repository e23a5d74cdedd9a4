import json
import tempfile
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pytest

from mlperf_track.explain.outputs import compare_outputs
from mlperf_track.measure.worker.outputs import capture


@dataclass
class Result:
    label: str
    score: float


class Model:
    def __init__(self, size, cache):
        self.size, self._cache = size, cache


@pytest.fixture
def verdict(tmp_path):
    def sent(value):
        return json.loads(json.dumps(capture(value, tempfile.mkdtemp(dir=tmp_path))))

    return lambda before, after, again=(): compare_outputs([sent(before)], [sent(each) for each in (after, *again)])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (0.1 + 0.2, 0.3),
        (float("nan"), float("nan")),
        ({"a": 1, "b": {2, 3}}, {"b": {3, 2}, "a": 1.0}),
        ((1, 2), np.array([1, 2])),
        (np.float64(2), 2),
        (np.array(["x", "y"]), ["x", "y"]),
        (np.float32([1, 2, 1e-7, np.inf, np.nan]), np.float32([1.00001, 2, -1e-7, np.inf, np.nan])),
        (Result("cat", 0.5), Result("cat", 0.5 + 1e-9)),
        (Decimal("1.5"), Decimal("1.5")),
        pytest.param(10**5000, 10**5000, id="huge"),
    ],
)
def test_the_same_answer(verdict, before, after):
    assert verdict(before, after).changed is False


@pytest.mark.parametrize(
    ("before", "after", "example"),
    [
        (10**9, 10**9 + 1, "At output\n- 1000000000\n+ 1000000001"),
        (1e-9, 2e-9, "- 1e-09"),
        (None, 0, "- None"),
        ([1, 2], [1, 2, 3], "- a sequence of 2\n+ a sequence of 3"),
        ({"a": 1}, {"a": 1, "b": 2}, "output['b']\n- absent\n+ 2"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "- shape (2, 3)"),
        (np.eye(3), np.eye(3) * [1, 1.001, 1], "1 of 9 values differ, first at output[1, 1]\n- 1.0\n+ 1.001"),
        (np.array([1, 2, -1e30]), np.array([1, 3, -1e30]), "output[1]"),
        (np.array([-1e30, -1e30, -1e30, 2]), np.array([-1e30, -1e30, -1e30, 3]), "output[3]"),
        (["x" * 500 + "don't"], ["x" * 500 + "don ' t"], f"""- "…{"x" * 22}don't"\n+ "…{"x" * 22}don ' t\""""),
        (Model(1, "a"), Model(2, "a"), "output['size']"),
        (b"a", b"b", "b'b'"),
        (Result("cat", 0.5), Decimal(1), "Decimal('1')"),
        ({}, {"a": Decimal(1)}, "Decimal('1')"),
    ],
)
def test_a_changed_answer_has_a_short_example(verdict, before, after, example):
    found = verdict(before, after)
    assert found.changed is True
    assert example in found.example


def cycle():
    items = []
    items += [items, items]
    return items


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: None, "returns nothing"),
        (object, "holds an object of type object"),
        (lambda: (i for i in range(3)), "type generator"),
        (lambda: Model(1, object()), "private state"),
        (lambda: [0] * 1_000_000, "too much data"),
    ],
)
def test_what_cannot_be_seen_is_never_called_the_same(verdict, make, reason):
    found = verdict(make(), make())
    assert found.changed is None
    assert reason in found.reason


def test_a_class_that_gains_slots_is_no_changed_answer(verdict):
    def version(**layout):
        made = type("Version", (), {"__repr__": lambda self: f"<Version {self._parts}>", **layout})()
        made._parts = (1, 0)
        return made

    found = verdict([version()], [version(__slots__=("_parts",))])
    assert found.changed is None
    assert "Version, whose attributes can be read on one side only" in found.reason


def test_a_cycle_ends(verdict):
    assert verdict(cycle(), cycle()).changed is None


def test_an_output_that_varies_on_one_side_is_not_comparable(verdict):
    found = verdict([0, 1], [0, 2], again=[[0, 3]])
    assert (found.changed, found.reason) == (None, "output[1] varies between two runs of the head")


def test_tensors_get_the_tolerance_of_their_precision(verdict):
    torch = pytest.importorskip("torch")
    values = torch.linspace(1, 2, 10, requires_grad=True)
    assert verdict(values, values.to(torch.bfloat16)).changed is False
    assert verdict(values, values * 1.01).changed is True
