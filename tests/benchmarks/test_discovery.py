import itertools
import re
from pathlib import Path

TORCHRL_PAGE = Path(__file__).parents[2] / "docs" / "torchrl.md"


def cases(benchmark, *sizes):
    combinations = zip(itertools.product(*benchmark["params"]), benchmark["smallest_size"], strict=True)
    return [params for params, size in combinations if size in sizes]


def test_each_benchmark_describes_itself_to_the_tracker(listing):
    assert len(listing) >= 17
    for name, benchmark in listing.items():
        assert benchmark["param_names"][0] == "device", name
        assert benchmark["params"][0][:2] == ["'cpu'", "'cuda'"], name
        assert isinstance(benchmark["shares_process"], bool), name
        if benchmark["type"] == "time":
            ops = benchmark["ops"]
            assert isinstance(ops, int) or len(ops) == len(benchmark["smallest_size"]), name
        else:
            assert isinstance(benchmark["higher_is_better"], bool), name
            assert benchmark["unit"] != "unit", name


def test_no_base_is_discovered_and_no_benchmark_twice(listing):
    assert not [name for name in listing if re.search(r"\._|Workload", name)]
    assert len({benchmark["version"] for benchmark in listing.values()}) == len(listing)


def test_the_listed_source_shows_the_workload_and_not_the_harness(listing):
    code = listing["decoding.Decode.time_decode"]["code"]
    assert "def prepare" in code and "def time_decode" in code and "ExitStack" not in code


def test_size_changes_no_parameter_or_version(listing, discover):
    assert discover(size="full") == listing


def test_quick_touches_every_module_and_standard_every_benchmark(listing):
    quick = {name.split(".")[0] for name, benchmark in listing.items() if cases(benchmark, "quick")}
    assert quick == {name.split(".")[0] for name in listing}
    assert [name for name, benchmark in listing.items() if not cases(benchmark, "quick", "standard")] == []


def test_memory_and_compile_time_get_a_process_each(listing):
    assert not listing["pipeline.Memory.track_peak_memory"]["shares_process"]
    assert not listing["torchrl_losses.Compile.track_compile_time"]["shares_process"]


def test_the_docs_count_the_149_torchrl_cases(listing):
    ours = {
        name.split(".")[1]: [params for params in cases(benchmark, "quick", "standard", "full") if params[0] == "'cpu'"]
        for name, benchmark in listing.items()
        if name.startswith("torchrl")
    }
    ours["Rollout"] = [params for params in ours["Rollout"] if params[-1] == "1000"]
    rows = re.findall(r"^\| `test_.+? \| `(\w+)\(.+?` \| (\d+) \|", TORCHRL_PAGE.read_text(), re.MULTILINE)
    assert [int(count) for _, count in rows] == [len(ours[name]) for name, _ in rows]
    assert sum(int(count) for _, count in rows) == 149
