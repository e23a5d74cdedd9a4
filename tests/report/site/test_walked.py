"""From a real walk to the site."""

import xml.etree.ElementTree as ET

import feedparser
from playwright.sync_api import expect

from tests import toy
from tests.report.site.browser import section, shell_words, visit

SUITE = """
    import toy

    def track_size(): return toy.size()
"""


def test_all_reports_name_the_commit_from_which_a_case_fails(page, tmp_path):
    works, fails = "def size(): return 1", "def size(): raise ValueError('no such shape')"
    project = toy.project(tmp_path, [works] * 23 + [fails] * 17, SUITE)
    first, site = project.hashes[23], project.folder / "html"

    terminal = " ".join(project.track("walk", "--samples", "2").stdout.split())
    assert f"suite.track_size, since {first[:8]}: ValueError: no such shape" in terminal
    assert [failure["since"] for failure in project.json("detect")["failures"]] == [first]
    assert [entry.title for entry in feedparser.parse((site / "feed.xml").read_bytes()).entries] == [
        f"1 case began to fail at {first[:8]} Change 23"
    ]
    assert ET.parse(site / "badge.svg").getroot().get("aria-label") == "performance: 1 failing"
    expect(visit(page, site / "index.html").locator("h1")).to_have_text("1 failing case")
    expect(section(page, "Failing").locator(".commit-title")).to_have_text(f"{first[:8]} Change 23")

    again = project.command(*shell_words(page.locator(".command code").inner_text()))
    assert f"failed at {first[:8]}" in again.stderr


def test_the_site_tells_unreached_commits_from_unmeasured_ones(page, tmp_path):
    suite = "import toy\ndef track_a(): return toy.a()\ndef track_b(): return toy.b()\n"
    project = toy.project(tmp_path, [f"def a(): return {n}\ndef b(): return 1" for n in (1, 1, 2, 2, 2)], suite)
    project.track("walk", "--no-explain")
    index = project.folder / "html/index.html"
    visit(page, index, f"/commit?hash={project.hashes[3]}")
    expect(page.locator(".blank")).to_have_text("This commit can't reach 2 cases, so no value was needed.")
    visit(page, index, f"/benchmark?name=suite.track_b&at={project.hashes[2]}")
    expect(page.locator("main")).to_contain_text("can't reach")
