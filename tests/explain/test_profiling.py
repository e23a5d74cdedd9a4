import time

import pytest

from mlperf_track.explain.profiles import from_entries
from mlperf_track.measure.worker import profiling


class Outer:
    class Inner:
        def method(self):
            def local():
                return sum(i for i in [j for j in range(100)])  # noqa: C416 - a comprehension within another

            time.sleep(0.002)
            return local()


def setup_work():
    return Outer.Inner().method


@pytest.mark.parametrize("cpu_time", [False, True])
def test_the_call_alone_is_profiled_and_builtins_count_towards_their_caller(cpu_time):
    profile = from_entries(profiling.profile_functions(setup_work, time.perf_counter, 3, cpu_time, builtins=True))
    by_name = {function.name: cost for function, cost in profile.items()}
    assert {name: cost.calls for name, cost in by_name.items()} == {
        "Outer.Inner.method": 1,
        "Outer.Inner.method.<locals>.local": 1,
    }
    assert {function.file for function in profile} == {"tests/explain/test_profiling.py"}
    method = by_name["Outer.Inner.method"]
    assert (method.own >= 0.002) is not cpu_time
    assert max(method.native, key=method.native.get) == "time.sleep"


def test_names_read_from_the_source_agree_with_pythons_own():
    for function in (Outer.Inner.method, setup_work):
        for code in (function.__code__, *(each for each in function.__code__.co_consts if hasattr(each, "co_code"))):
            assert profiling.qualified_names(__file__)[code.co_firstlineno, code.co_name] == code.co_qualname


def test_torch_operators_are_counted():
    torch = pytest.importorskip("torch")
    matrix = torch.ones(50, 50)
    seconds, calls = profiling.profile_operators(lambda: lambda: matrix @ matrix @ matrix, time.perf_counter)[
        "aten::mm"
    ]
    assert seconds > 0
    assert calls == 2
