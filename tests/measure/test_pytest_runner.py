"""The pytest runner's cases, with real pytest in real workers."""

import json
import math

import pytest

from mlperf_track.measure.process import CaseFailed
from mlperf_track.measure.rounds import measure_round
from mlperf_track.measure.sampling import measure
from mlperf_track.measure.suite import select
from mlperf_track.model.benchmarks import Selection, State
from mlperf_track.model.errors import TrackError
from tests.sides import pair, side, suite_in, targets, write

FILES = {
    "pytest.ini": """
        [pytest]
        addopts = -x -ra --strict-markers --strict-config -n auto --dist loadfile --cov=toy --cov-report term
            --benchmark-disable --benchmark-skip --benchmark-columns=min,max --codspeed --reruns 3 --random-order
        required_plugins = pytest-benchmark pytest-cov
        timeout = 0.001
        xfail_strict = true
        filterwarnings = error
    """,
    "conftest.py": """
        import os, pytest

        with open(os.environ.get("IMPORTS", os.devnull), "a") as log:
            log.write("conftest\\n")

        def pytest_addoption(parser):
            parser.addoption("--reruns")
            parser.addoption("--size", default="1")

        def pytest_benchmark_update_json(config, benchmarks, output_json): ...
        def pytest_xdist_auto_num_workers(config): ...

        def pytest_collection_modifyitems(config, items):
            assert not config.getoption("--benchmark-skip")
            for item in items:
                if "slow" in item.name:
                    item.add_marker(pytest.mark.skip(reason="too slow"))

        @pytest.fixture
        def timed(benchmark):
            return lambda function: benchmark(function)
    """,
    "perf/test_forms.py": """
        import gc, itertools, os, random, sys, time, unittest, pytest

        random.seed(7)
        TICKS = itertools.count()

        @pytest.mark.parametrize("size", [1, 2])
        @pytest.mark.parametrize("text", ["a.b c"])
        def test_work(benchmark, text, size, worker_id):
            assert benchmark(lambda a, function: a + function, size, function=1) == size + 1
            benchmark.extra_info["size"] = size
            benchmark.group = "work"
            assert benchmark.enabled and not benchmark.disabled and benchmark.params["size"] == size
            assert benchmark.stats["min"] <= benchmark.stats.stats.median <= benchmark.stats.get("max")
            assert random.random() == random.Random(7).random()

        def test_decorator(benchmark):
            @benchmark
            def result():
                return 3
            assert result == 3

        def test_pedantic(benchmark):
            events = []
            def setup():
                events.append("setup")
                time.sleep(0.02)
                return ([5],), {}
            def teardown(items):
                events.append("teardown")
                time.sleep(0.02)
            assert benchmark.pedantic(list.pop, setup=setup, teardown=teardown, rounds=3) == 5
            assert events == ["setup", "teardown"] * (len(events) // 2)

        def test_iterations(benchmark):
            assert benchmark.pedantic(max, args=(1, -2), kwargs={"key": abs}, iterations=10, rounds=2) == -2

        def test_single_call(benchmark):
            assert benchmark.pedantic([4].pop, rounds=1, iterations=1) == 4

        def test_setup_with_arguments(codspeed_benchmark):
            codspeed_benchmark.pedantic(list.pop, args=([],), setup=lambda items: items.append(1), rounds=2)

        @pytest.mark.benchmark(group="g", min_rounds=7, warmup=True, disable_gc=True, timer=lambda: next(TICKS))
        def test_options(benchmark):
            collecting = set()
            benchmark.pedantic(lambda: collecting.add(gc.isenabled()), rounds=1)
            assert collecting == {False}

        @pytest.fixture
        def slow_to_make():
            time.sleep(0.3)
            return 0.01

        @pytest.mark.benchmark
        def test_whole(slow_to_make):
            time.sleep(slow_to_make)

        def test_wrapped(timed, request):
            assert timed(lambda: request.config.getoption("--size")) == "a b"

        class TestClass:
            @pytest.fixture
            def benchmark(self, benchmark):
                return lambda function: benchmark(function) + 1

            def test_method(self, benchmark):
                assert benchmark(lambda: 1) == 2

        class Unit(unittest.TestCase):
            def setUp(self):
                self.items = [1]

            @pytest.mark.codspeed_benchmark
            def test_unit(self):
                self.items.pop()

        def test_plain():
            os._exit(1)
    """,
    "perf/test_outcomes.py": """
        import sys, pytest

        def test_slow(benchmark): ...
        def test_unused(benchmark): ...
        def test_skips_in_call(benchmark): benchmark(pytest.skip, "not here")
        def test_fails_in_call(benchmark): benchmark(pytest.fail, "no good")
        def test_raises(benchmark): benchmark(lambda: 1 / 0)
        def test_exits(benchmark): benchmark(sys.exit, 3)
        def test_asserts(benchmark): assert benchmark(lambda: 1) == 2
        def test_twice(benchmark): benchmark(int), benchmark(int)
        def test_no_fixture(benchmark, mocker): ...

        @pytest.mark.xfail(reason="known")
        def test_xfails_in_call(benchmark): benchmark(lambda: 1 / 0)

        @pytest.mark.xfail(reason="known")
        def test_xfails_after(benchmark): assert benchmark(int)

        @pytest.mark.xfail(raises=KeyError)
        def test_xfails_otherwise(benchmark): benchmark(lambda: 1 / 0)

        @pytest.mark.xfail(reason="known")
        def test_xpasses(benchmark): benchmark(int)

        @pytest.fixture
        def bad_end():
            yield
            raise OSError("in teardown")

        def test_teardown(benchmark, bad_end): benchmark(int)
    """,
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return suite_in(write(tmp_path_factory.mktemp("suite"), FILES), pytest=("perf",), pytest_args="--size 'a b'")


@pytest.fixture(scope="module")
def cases(suite):
    return {target.case.label.partition("::")[2]: target for target in targets(suite)}


@pytest.fixture(scope="module")
def one_side(suite):
    with side(suite) as one:
        yield one


def test_cases_are_named_by_node_id_and_carry_their_parameters(cases):
    target = cases["test_work[a.b c-2]"]
    assert target.case.label == "perf/test_forms.py::test_work[a.b c-2]"
    sweep = {"name": "perf/test_forms.py::test_work", "params": {"text": "'a.b c'", "size": "2"}}
    assert target.benchmark.entry["sweep"] == sweep
    assert cases["test_options"].benchmark.entry["group"] == "g"
    assert "test_plain" not in cases


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("test_work[a.b c-2]", 0, math.inf),
        ("test_decorator", 0, math.inf),
        ("test_pedantic", 0, 0.015),
        ("test_iterations", 0, math.inf),
        ("test_single_call", 0, math.inf),
        ("test_setup_with_arguments", 0, math.inf),
        ("test_options", 1, 1),
        ("test_whole", 0.01, 0.25),
        ("test_wrapped", 0, math.inf),
        ("TestClass::test_method", 0, math.inf),
        ("Unit::test_unit", 0, math.inf),
    ],
)
def test_each_form_is_measured(one_side, cases, name, least, most):
    measured = measure(one_side, cases[name])
    assert (measured.state, measured.reason) == (State.MEASURED, "")
    assert least <= measured.value <= most


@pytest.mark.parametrize(
    ("name", "state", "reason"),
    [
        ("test_slow", State.SKIPPED, "too slow"),
        ("test_unused", State.SKIPPED, "the test didn't call its benchmark fixture"),
        ("test_skips_in_call", State.SKIPPED, "not here"),
        ("test_xfails_in_call", State.SKIPPED, "xfail: known"),
        ("test_xfails_after", State.SKIPPED, "xfail: known"),
        ("test_xfails_otherwise", State.FAILED, "ZeroDivisionError"),
        ("test_xpasses", State.FAILED, "AssertionError: [XPASS(strict)] known"),
        ("test_fails_in_call", State.FAILED, "AssertionError: Failed: no good"),
        ("test_raises", State.FAILED, "ZeroDivisionError: division by zero\nTraceback"),
        ("test_exits", State.FAILED, "AssertionError: SystemExit: 3"),
        ("test_asserts", State.FAILED, "AssertionError: assert 1 == 2"),
        ("test_twice", State.FAILED, "RuntimeError: a test can use the benchmark fixture only once"),
        ("test_no_fixture", State.FAILED, "LookupError: pytest has no fixture 'mocker'"),
        ("test_teardown", State.FAILED, "OSError: in teardown"),
    ],
)
def test_pytest_decides_the_outcome(one_side, cases, name, state, reason):
    measured = measure(one_side, cases[name])
    assert measured.state is state
    assert measured.reason.startswith(reason)
    assert str(one_side.scratch.root) not in measured.reason


def test_a_round_starts_pytest_once_for_each_side(suite, cases, tmp_path):
    with pair(suite, IMPORTS=str(tmp_path / "log")) as sides:
        for name in ("test_decorator", "test_iterations", "test_single_call"):
            assert measure_round(sides, cases[name], [], 0.05).calls >= 1
        assert measure(sides[0], cases["test_unused"]).state is State.SKIPPED
    assert (tmp_path / "log").read_text() == "conftest\n" * 2


def test_explain_knows_which_test_allows_one_call(suite, cases):
    once = {name for name, target in cases.items() if suite.runner.is_called_once(target.benchmark)}
    assert once == {"test_single_call", "test_options"}


def test_a_files_imports_reach_both_sides_or_neither(tmp_path):
    files = {
        "perf/test_a.py": """
            import os
            os.environ["PRECISION"] = "half"
            def test_crash(benchmark): os.environ["SIDE"] == "head" and os._exit(1)
        """,
        "perf/test_b.py": """
            import os
            def test_later(benchmark):
                assert "PRECISION" not in os.environ
                benchmark.pedantic(int)
        """,
    }
    suite = suite_in(write(tmp_path, files), pytest=("perf",))
    crash, later = targets(suite)
    with pair(suite) as sides:
        assert [measure(each, crash).state for each in sides] == [State.SKIPPED, State.FAILED]
        assert measure_round(sides, later, [], 0.05).calls == 1


def test_a_module_that_does_not_import_costs_only_its_own_cases(tmp_path):
    test = "def test_it(benchmark): benchmark(int)\n"
    files = {
        "perf/test_good.py": test,
        "perf/test_new.py": f"import not_yet\n{test}",
        "perf/test_exits.py": f"raise SystemExit(2)\n{test}",
        "perf/test_crashes.py": f"import os; os._exit(3)\n{test}",
        "perf/test_optional.py": f"import pytest; pytest.importorskip('not_yet')\n{test}",
        "perf/deep/conftest.py": "import not_yet",
        "perf/deep/test_below.py": test,
    }
    with side(suite_in(write(tmp_path, files), pytest=("perf",))) as one:
        listing = one.discover()
    assert [(each.name, each.entry["module"]) for each in listing.benchmarks] == [
        ("perf/test_good.py::test_it", "perf/test_good.py")
    ]
    assert set(listing.broken) == {f"perf/{name}.py" for name in ("test_new", "test_exits", "test_crashes")} | {
        "perf/deep/test_below.py"
    }
    assert "--with not_yet" in listing.broken["perf/test_new.py"]


def test_a_node_id_chooses_tests(suite):
    chosen = suite_in(suite.runner.config.folder, pytest=("perf/test_forms.py::test_work", "perf/test_forms.py::Unit"))
    names = [target.case.label.partition("::")[2] for target in targets(chosen)]
    assert names == ["Unit::test_unit", "test_work[a.b c-1]", "test_work[a.b c-2]"]


def test_bad_input_names_its_cause(tmp_path):
    write(tmp_path, {"perf/test_a.py": "def test_it(benchmark): ..."})
    with pytest.raises(TrackError, match=r"there is no .*missing for pytest"):
        suite_in(tmp_path, pytest=("missing",)).runner.paths()
    with pytest.raises(TrackError, match="No closing quotation"):
        suite_in(tmp_path, pytest=("perf",), pytest_args="-k 'a")
    with pytest.raises(CaseFailed, match=r"finds no test in perf .* deselect 1"):
        targets(suite_in(tmp_path, pytest=("perf",), pytest_args="-k other"))
    with side(suite_in(tmp_path, pytest=("perf",), pytest_args="--html=x")) as one:
        assert "unrecognized arguments: --html=x. If a plugin" in json.dumps(one.discover().broken)


def test_peak_memory_is_a_further_case(tmp_path):
    test = """
        import pytest
        @pytest.mark.parametrize("size", [0, 200_000_000])
        def test_it(benchmark, size): benchmark(lambda: len(b"x" * size))
    """
    suite = suite_in(write(tmp_path, {"perf/test_a.py": test}), pytest=("perf",), memory=True)
    small, large = targets(suite, r"\[peak memory\]")
    assert (large.case.label, large.benchmark.unit) == ("perf/test_a.py::test_it[200000000] [peak memory]", "bytes")
    with side(suite) as one:
        assert measure(one, large).value - measure(one, small).value == pytest.approx(2e8, rel=0.1)


def test_a_parameter_named_device_is_the_cases_device(tmp_path):
    test = """
        import pytest

        @pytest.mark.parametrize("device", ["cpu", "cuda:0"])
        def test_on(benchmark, device): benchmark(int)

        def test_plain(benchmark): benchmark(int)
    """
    suite = suite_in(write(tmp_path, {"perf/test_it.py": test}), pytest=("perf",))
    benchmarks = [each.benchmark for each in targets(suite)]
    chosen = (select(benchmarks, Selection(device=device), "quick") for device in ("cpu", "cuda"))
    names = [[each.case.name.partition("::")[2] for each in own] for own in chosen]
    assert names == [["test_on[cpu]", "test_plain"], ["test_on[cuda:0]"]]
