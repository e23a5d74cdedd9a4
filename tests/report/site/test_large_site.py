"""A history that needs many tiles, shards and pages, and values that are hard to store."""

from dataclasses import replace
from hashlib import sha1

import numpy as np
import pytest
from playwright.sync_api import expect

from mlperf_track.model.benchmarks import Case, Commit, State
from mlperf_track.model.changes import Change, Status
from mlperf_track.model.series import Analysis, Break, Lane, Series, Timeline, TooNoisy, Watch
from mlperf_track.model.units import Direction, Kind
from mlperf_track.project import open_project
from mlperf_track.report.site.contents import merge_orders
from mlperf_track.report.site.folder import PARTS
from mlperf_track.report.site.publish import publish_site
from mlperf_track.report.site.sparklines import Sparklines
from tests import toy
from tests.report.site.browser import visit

ROWS, COLUMNS = 500, 600
COMMITS = [Commit(sha1(str(row).encode()).hexdigest(), toy.EPOCH + row, f"Change {row}") for row in range(ROWS)]


def timing(name, *params, **facts):
    return Series(Case(name, params), ("n",) * len(params), "seconds", Direction.LOWER_IS_BETTER, **facts)


def lane_of(series, values, commits=COMMITS, name="one"):
    values = np.array(values, dtype=float)
    states = np.where(np.isnan(values), State.ABSENT, State.MEASURED).astype(np.uint8)
    low, high = ((values * factor).astype(np.float32) for factor in (0.97, 1.1))
    rows = len(values)
    return Lane(
        name, name, frozenset(), commits[:rows], np.arange(rows), series, values, states, low, high, np.zeros(rows)
    )


def analysis_of(*lanes, changes=(), **found):
    levels = {lane.id: [[] for _ in lane.series] for lane in lanes}
    return Analysis(Timeline(list(lanes)), 0.05, list(changes), levels, **found)


def regression(lane, column, row):
    series, commits = lane.series[column], lane.commits
    return Change(
        series.case,
        lane.id,
        commits[row],
        commits[row - 1],
        Kind.REGRESSION,
        Status.CANDIDATE,
        1,
        2,
        series.unit,
        unmeasured=0,
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return open_project(toy.project(tmp_path_factory.mktemp("project"), [""]).config)


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    values = random.lognormal(-8, 3, (ROWS, COLUMNS))
    values[random.random(values.shape) < 0.3] = np.nan
    return lane_of([timing(f"suite.time_{column // 3}", str(column % 3)) for column in range(COLUMNS)], values)


def test_the_browser_reads_the_values_that_were_stored(page, project, large, tmp_path):
    visit(page, publish_site(project, analysis_of(large), tmp_path))
    for column in (0, 301, COLUMNS - 1):
        points = page.evaluate("async (column) => loadPoints((await loadCatalog()).series[column])", column)
        rows = np.flatnonzero(large.states[:, column])
        assert [point["commit"]["hash"] for point in points] == [COMMITS[row].hash for row in rows]
        assert [point["value"] for point in points] == pytest.approx(large.values[rows, column], rel=1e-6, abs=0)
        assert [point["high"] for point in points] == pytest.approx(large.high[rows, column], rel=5e-3, abs=0)


def test_a_result_added_in_the_middle_leaves_most_of_the_data_as_it_is(project, large, tmp_path):
    kept = [row for row in range(ROWS) if row != 250]
    publish_site(
        project, analysis_of(lane_of(large.series, large.values[kept], [COMMITS[row] for row in kept])), tmp_path
    )
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / PARTS).iterdir()}
    publish_site(project, analysis_of(large), tmp_path)
    after = {path: path.stat() for path in (tmp_path / PARTS).iterdir()}
    reused = sum(stat.st_size for path, stat in after.items() if before.get(path) == stat.st_mtime_ns)
    assert reused > sum(stat.st_size for stat in after.values()) / 2


def test_long_lists_come_a_page_at_a_time(page, project, large, tmp_path):
    changes = [regression(large, column, 1) for column in range(100)]
    changes += [regression(large, 0, row) for row in range(2, 61)]
    index = publish_site(project, analysis_of(large, changes=changes), tmp_path)
    assert index.stat().st_size < 20_000
    visit(page, index)
    expect(page.locator("h1")).to_have_text("The 10 commits that cost most today")
    expect(page.locator("article")).to_have_count(10)
    page.get_by_role("link", name="The list with smaller and older ones").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("article")).to_have_count(60)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()

    page.get_by_role("link", name="Change 60").click()
    expect(page.locator("h1")).to_have_text("Change 60")
    page.go_back()
    expect(page.get_by_role("link", name="Change 60")).to_be_in_viewport()
    page.get_by_role("link", name="97 more here").click()
    page.get_by_role("button", name="Show more (88 left)").click()
    expect(page.locator(".entry")).to_have_count(62)
    page.get_by_label("Search").fill("time_33")
    expect(page.locator(".entry")).to_have_count(1)


def test_odd_series_all_have_a_page(page, project, tmp_path):
    gone = replace(timing("unit"), unit="items", removed=True)
    series = [timing("zero"), timing("never"), timing("tiny"), timing("half \ud800 \x00"), gone, timing("unit")]
    series += [timing("axis", removed=True), timing("axis", "1"), timing("axis", "2"), timing("__proto__")]
    values = np.tile([0, np.nan, 1e-300, 1, 5, 1, 1, 1, 1, 1], (3, 1))
    lanes = [lane_of(series, values), lane_of(series[:1], [[2]], name="two")]
    found = {
        "changes": [replace(regression(lanes[0], column, 1), interval=(0, np.inf)) for column in (3, 4)],
        "watch": [Watch(series[0].case, "one", COMMITS[2], 0, 1, "seconds")],
        "too_noisy": [TooNoisy(series[0].case, "one", np.inf)],
    }
    index = publish_site(project, analysis_of(*lanes, **found), tmp_path)
    expect(visit(page, index)).to_contain_text("can show no change")
    links = visit(page, index, "/benchmarks").locator("tbody a").evaluate_all("(links) => links.map((a) => a.hash)")
    assert len(links) == len(series) + 1
    for link in [*links, "#/compare", "#/benchmark?name=axis&view=sweep"]:
        expect(visit(page, index, link[1:])).not_to_contain_text("can't be shown")
        expect(page.locator("main")).not_to_contain_text("NaN")
    expect(visit(page, index, "/benchmark?name=unit&unit=items").locator(".readout li")).to_have_text("one5.00 items")


def test_missing_data_asks_for_a_reload(page, project, large, tmp_path):
    visit(page, publish_site(project, analysis_of(large), tmp_path))
    publish_site(project, analysis_of(), tmp_path)
    page.get_by_role("link", name="Benchmarks").click()
    expect(page.locator("main")).to_contain_text("reload the page")
    assert "ERR_FILE_NOT_FOUND" in page.problems.pop()


def test_sparklines_show_speed_and_never_cross_a_break():
    series = [timing("slows"), timing("edited", breaks=(Break(2, "benchmark changed"),)), timing("steady")]
    lane = lane_of(series, [[1, 9, 1], [1, 9, 1.001], [np.nan, 1, 1], [2, 1, 1], [2, 2, 1]])
    slows, edited, steady = Sparklines(lane).of_all_series()
    assert (slows, edited) == ("WW00", "WW0")
    assert ord(max(steady)) - ord(min(steady)) <= 1
    assert Sparklines(lane).around([0, 1], [3, 4]) == [("WW00", 2), ("WW0", 2)]


def test_lanes_share_one_order_in_which_a_backport_keeps_its_place():
    first, backport, second, third = (Commit(name, date) for name, date in zip("abcd", (1, 9, 2, 3), strict=True))
    assert merge_orders([first, second], [first, backport, second, third]) == [first, backport, second, third]
    assert merge_orders([first, third], [second]) == [first, second, third]
