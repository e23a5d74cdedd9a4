"""Plain `asv publish`. These are also the contract tests for what the publisher assumes about asv."""

import json
import xml.etree.ElementTree as ET

import pytest
from playwright.sync_api import expect

from tests.report.site import histories
from tests.report.site.browser import visit

ATOM = "{http://www.w3.org/2005/Atom}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Published by stock asv to `stock`, and with our plugin to `html`."""
    project = histories.rates(tmp_path_factory.mktemp("rates"))
    project.command("asv", "publish", "-o", "stock")
    config = json.loads(project.config.read_text()) | {"plugins": [".mlperf_track.asv_plugin"]}
    project.config.write_text(json.dumps(config))
    project.command("asv", "publish")
    return project


def regressions(folder):
    return {row[0]: row for row in json.loads((folder / "regressions.json").read_text())["regressions"]}


def feed_entries(folder):
    entries = ET.parse(folder / "regressions.xml").findall(f"{ATOM}entry")
    return {entry.findtext(f"{ATOM}title").partition(" ")[2]: entry for entry in entries}


def test_rates_are_the_right_way_round(project):
    for read in (regressions, feed_entries):
        assert set(read(project.folder / "stock")) == {"suite.track_rising", "suite.time_sizes(2)"}
        assert set(read(project.folder / "html")) == {"suite.track_falling", "suite.time_sizes(2)"}


def test_a_slower_timing_reads_as_it_does_from_asv(project):
    stock, ours = (regressions(project.folder / name)["suite.time_sizes(2)"] for name in ("stock", "html"))
    assert ours[:4] == stock[:4]
    assert (project.folder / "html" / ours[1]).is_file()
    assert ours[4:6] == pytest.approx(stock[4:6], rel=0.02)
    assert [jump[:2] for jump in ours[6]] == [jump[:2] for jump in stock[6]]
    assert ours[6][0][2:] == pytest.approx(stock[6][0][2:], rel=0.02)
    stock, ours = (feed_entries(project.folder / name)["suite.time_sizes(2)"] for name in ("stock", "html"))
    assert ours.findtext(f"{ATOM}id") == stock.findtext(f"{ATOM}id")


def test_the_front_page_is_ours_and_the_feed_leads_into_it(page, project):
    folder = project.folder / "html"
    assert [path.name for path in folder.glob("*.html")] == ["index.html"]
    expect(visit(page, folder / "index.html").locator("h1")).to_have_text("2 open regressions at 2 commits")
    link = feed_entries(folder)["suite.time_sizes(2)"].find(f"{ATOM}link").get("href")
    expect(visit(page, folder / "index.html", link.partition("#")[2]).locator(".readout")).to_contain_text(
        "Change 4size=2"
    )


def test_the_range_the_folder_and_the_config_are_honoured(project, tmp_path):
    other = project.folder / "other.json"
    other.write_text(json.dumps(json.loads(project.config.read_text()) | {"project": "renamed"}))
    project.command("asv", "publish", f"{project.hashes[3]}..main", "-o", tmp_path, "--config", other)
    assert set(regressions(tmp_path)) == {"suite.track_falling"}
    assert "<title>renamed performance" in (tmp_path / "index.html").read_text()


def test_our_publish_can_follow_stock_asv(project):
    before = {path: path.read_bytes() for path in (project.folder / "stock").glob("regressions.*")}
    project.track("publish", "-o", "stock")
    assert "asv.js" not in (project.folder / "stock/index.html").read_text()
    assert {path: path.read_bytes() for path in before} == before
