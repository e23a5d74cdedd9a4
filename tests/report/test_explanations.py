import json
from dataclasses import replace

import click

from mlperf_track.model.benchmarks import Case, Commit
from mlperf_track.model.comparisons import Comparison, Verdict
from mlperf_track.model.explanations import Difference, Explanation, FunctionChange
from mlperf_track.report.comparisons import ComparisonReport, render_comparison
from mlperf_track.report.explanations import render_explanations
from mlperf_track.report.explanations_digest import summary
from mlperf_track.report.text import GITHUB_LIMIT

EVIDENCE = Comparison(Case("suite.time_it"), "a", "b", Verdict.SLOWER, 0.01, 0.02, 0.5, (0.45, 0.55))
EXPLANATION = Explanation(
    EVIDENCE.case,
    "a",
    "b",
    functions=(
        FunctionChange("Lib.slow", "lib.py", 0.001, 0.009, True, 1, 9, "sorted"),
        FunctionChange("[bold]f.<locals>.g|h", "lib.py", None, 2e-6),
    ),
    explained_share=0.804,
    dependencies=(Difference("engine", "1", "2", 0.5), Difference("extra", None, "1")),
    output_changed=True,
    output_example="At output\n- '```'\n+ '</details>\x1b[2J'",
    source_commits=(Commit("c" * 40, 0, "Sort twice"),),
    evidence=EVIDENCE,
)


def rendered(output_format):
    return render_explanations("1.0", "1.1", [EXPLANATION], output_format)


def test_the_terminal_shows_every_part_and_users_text_stays_text():
    text = " ".join(click.unstyle(rendered("table")).split())
    for part in (
        "slower: 100 ops/s → 50.0 ops/s, ÷2.00",
        "explaining 80% of the change",
        "Lib.slow 1.00 ms 9.00 ms +8.00 ms lib.py (changed), in sorted, 1 → 9 calls",
        "[bold]f.<locals>.g|h new 2.00 µs",
        "engine 1 2 ÷2.00 extra absent 1",
        "cccccccccc in the library's repository: Sort twice",
        "'</details> [2J'",
    ):
        assert part in text


def test_markdown_escapes_names_and_indents_the_example():
    text = rendered("markdown")
    assert r"| \[bold\]f.&lt;locals&gt;.g\|h<br>" in text
    assert "\n\n    At output\n    - '```'\n    + '</details> [2J'" in text


def test_the_largest_change_the_other_way_is_shown_however_far_down():
    gone = [FunctionChange(f"old_{n}", "lib.py", 1.0, None) for n in range(12)]
    explanation = replace(EXPLANATION, functions=(*gone, FunctionChange("newcomer", "lib.py", None, 0.1)))
    text = render_explanations("a", "b", [explanation], "table")
    assert "newcomer" in text
    assert "… and 4 more" in text


def test_json_has_the_contracts_keys():
    (result,) = json.loads(rendered("json"))["results"]
    assert (result["benchmark"], result["functions"][0]["name"]) == ("suite.time_it", "Lib.slow")
    assert (result["dependencies"][1]["before"], result["output_changed"]) == (None, True)


def test_the_summary_is_one_line():
    assert summary(EXPLANATION) == (
        "Why: from cccccccc (Sort twice); Lib.slow +8.00 ms per op and 1 more, 80% explained;"
        " 2 packages moved; the output changed"
    )
    assert summary(Explanation(EVIDENCE.case, "a", "b")) == ""


def test_a_long_comment_keeps_its_explanations_over_its_unchanged_rows():
    same = [replace(EVIDENCE, case=Case(f"suite.time_{n}" * 5), verdict=Verdict.SAME) for n in range(2000)]
    text = render_comparison(ComparisonReport("a", "b", [EVIDENCE, *same], 0.05, [EXPLANATION]), "markdown")
    assert len(text) < GITHUB_LIMIT
    assert text.index("| suite.time_it | slower") < text.index("Lib.slow") < text.index("more rows left out")
