import json

from mlperf_track.model.benchmarks import Case
from mlperf_track.model.comparisons import Comparison, Estimator, Round, Verdict
from mlperf_track.report.comparisons import ComparisonReport, render_comparison
from mlperf_track.report.text import GITHUB_LIMIT


def result(name, verdict, speedup=1.0, **fields):
    interval = (speedup * 0.99, speedup * 1.01)
    return Comparison(Case(name), "a", "b", verdict, 0.01, 0.01 / speedup, speedup, interval, **fields)


def rendered(*results, output_format="markdown"):
    return render_comparison(ComparisonReport("main", "request", results, 0.05), output_format)


def test_the_comment_opens_with_its_verdict_and_folds_the_rest():
    text = rendered(result("calm", Verdict.SAME), result("hot", Verdict.SLOWER, 0.5, ops=40))
    shown, folded = text.split("<details>")
    assert text.startswith("**1 slower, 1 same**\n")
    assert "| hot | slower | 4.00k ops/s | 2.00k ops/s | ÷2.00 |" in shown
    assert "calm" in folded


def test_doubt_is_not_reported_as_no_change():
    assert rendered(result("a", Verdict.SAME)).startswith("**No change in 1 benchmark**")
    assert rendered(result("a", Verdict.INCONCLUSIVE)).startswith("**No sure change: 1 inconclusive**")


def test_a_huge_report_fits_a_comment_with_regressions_first_and_omissions_counted():
    many = [result(f"suite.time_{number}_{'x' * 60}", Verdict.FASTER, 2) for number in range(3000)]
    text = rendered(*many, result("the_regression", Verdict.SLOWER, 0.9))
    assert len(text) < GITHUB_LIMIT
    assert text.index("the_regression") < text.index("suite.time_")
    assert f"{3000 - text.count('suite.time_'):,} more rows left out" in text


def test_names_stay_text():
    odd = result("<script>|[red]x\n", Verdict.SLOWER, 0.5)
    assert "&lt;script&gt;\\|\\[red\\]x" in rendered(odd)
    assert "<script>|[red]x" in rendered(odd, output_format="table")


def test_unpaired_runs_say_so():
    assert "Unpaired" in rendered(result("a", Verdict.SAME, paired=False))


def test_calls_are_stated_and_a_dearer_first_call_is_a_note_without_a_row():
    def measured(name, head):
        rounds = (Round(0.01, 0.01, calls=30, first_call=(0.03, head)),) * 4
        return result(name, Verdict.SAME, rounds=rounds, estimator=Estimator.MEAN)

    results = measured("compiles", 0.33), measured("steady", 0.031)
    first, _ = json.loads(rendered(*results, output_format="json"))["results"]
    assert (first["calls"], first["first_call"]) == (120, {"before": 0.03, "after": 0.33})
    for output_format in ("table", "markdown"):
        text = rendered(*results, output_format=output_format)
        assert "No change in 2 benchmarks" in text
        assert (text.count("120"), text.count("First call")) == (2, 1)
        assert "First call of compiles: 0.03 s → 0.33 s" in text
