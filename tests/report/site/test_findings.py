"""What the pages, the feed and `detect` claim, and that they agree."""

import json
import re
import xml.etree.ElementTree as ET
from urllib.parse import urlencode

import feedparser
import pytest
from playwright.sync_api import expect

from tests import stored
from tests.report.site.browser import download_csv, section, settled, shell_words, visit
from tests.report.site.faults import CULPRIT, FAILS_FROM, GAP_END, NODE_ID, ODD_NAMES, STEP


@pytest.fixture(scope="module")
def detected(faulty):
    return json.loads(faulty.cli("detect", "--format", "json").stdout)


@pytest.fixture(scope="module")
def feed(faulty):
    parsed = feedparser.parse((faulty.index.parent / "feed.xml").read_bytes())
    assert (parsed.bozo, parsed.version) == (False, "atom10")
    return parsed


def commit_page(page, faulty, number):
    return visit(page, faulty.index, f"/commit?hash={faulty.hash(number)}")


def commits_of(cards):
    return [
        href.partition("hash=")[2]
        for href in cards.locator(".commit-title").evaluate_all("(all) => all.map((a) => a.hash)")
    ]


def test_the_front_page_has_the_order_of_detect_with_the_confirmed_first_and_a_command_each(page, faulty, detected):
    expected = list(dict.fromkeys(each["commit"] for each in detected["changes"] if each["cost"]))
    assert expected[:2] == [faulty.hash(CULPRIT), faulty.hash(GAP_END)]
    for route in ("", "/?show=regressions"):
        visit(page, faulty.index, route)
        cards = section(page, "Open regressions").locator("article")
        assert commits_of(cards) == expected
        assert [text.split()[1] for text in cards.locator(".command code").all_inner_texts()] == ["triage"] + [
            "bisect"
        ] * 4


def test_changes_are_searched_filtered_and_sorted_through_the_url(page, faulty):
    cards = visit(page, faulty.index).locator("article")
    page.get_by_label("Search").fill("text=a")
    expect(cards.locator(".case")).to_have_text(["suite.time_text('a b')"])
    page.get_by_label("Search").fill("no such shape")
    expect(page.locator("h2")).to_have_text(["Failing1"])
    page.get_by_label("Search").fill("")
    page.get_by_label("Status").select_option("candidate")
    settled(page).get_by_label("Sort by").select_option("oldest")
    settled(page)
    page.reload()
    settled(page)
    assert commits_of(section(page, "Open regressions")) == [faulty.hash(number) for number in (6, 16, GAP_END, 28)]


def test_a_step_of_a_bisection_is_no_claim_about_its_commit(page, faulty):
    for number in (STEP, 15):
        expect(commit_page(page, faulty, number)).not_to_contain_text("slower")
    expect(visit(page, faulty.index)).not_to_contain_text("Other measured commits")
    visit(page, faulty.index, f"/compare?base={faulty.hash(0)}&head={faulty.hash(STEP)}")
    expect(section(page, "Measured in pairs")).to_contain_text("1.13× slower")


def test_a_muted_benchmark_is_only_listed_as_muted(page, faulty, detected, feed):
    commits = [f"/commit?hash={faulty.hash(number)}" for number in (10, CULPRIT, 38)]
    for route in ("/benchmarks", f"/compare?base={faulty.hash(8)}", *commits):
        expect(visit(page, faulty.index, route)).not_to_contain_text("time_muted")
    for route in ("", "/?q=muted"):
        expect(visit(page, faulty.index, route).locator(".case", has_text="time_muted")).to_have_count(1)
        expect(section(page, "Muted")).to_contain_text("suite.time_mutedThe disk is shared")
    expect(visit(page, faulty.index, "/benchmarks?state=muted").locator("tbody .case")).to_have_text(
        ["suite.time_muted"]
    )
    assert [key for key, value in detected.items() if "time_muted" in str(value)] == ["muted"]
    assert "time_muted" not in str(feed)


def test_a_change_after_a_gap_blames_no_commit(page, faulty, feed):
    place = f"omewhere in these 2 commits.*{faulty.hash(GAP_END - 2)[:8]}..{faulty.hash(GAP_END)[:8]}"
    card = visit(page, faulty.index).locator("article", has_text="time_gap")
    expect(card).to_contain_text(re.compile(place))
    expect(card).not_to_contain_text(f"Change {GAP_END}")
    expect(commit_page(page, faulty, GAP_END)).to_contain_text(re.compile(place))
    visit(page, faulty.index, "/benchmark?name=suite.time_gap")
    expect(section(page, "Changes")).to_contain_text(re.compile(place))
    (entry,) = (entry for entry in feed.entries if entry.link.endswith(faulty.hash(GAP_END)))
    assert re.fullmatch(f"2 regressions s{place}", entry.title)
    assert "author" not in entry
    assert re.search(f"S{place}", faulty.cli("detect").stdout)


def test_counts_and_sizes_are_the_same_everywhere(page, faulty, feed):
    terminal = faulty.cli("detect").stdout
    assert terminal.startswith("1 failing case, 6 open regressions, 1 improvement in")
    assert feed.feed.subtitle == terminal.partition("\n")[0]
    assert (
        ET.parse(faulty.index.with_name("badge.svg")).getroot().get("aria-label").endswith("1 failing, 6 regressions")
    )
    expect(visit(page, faulty.index).locator(".total b")).to_have_text(["6", "1", "0", "1"])
    entries = " ".join(entry.content[0].value for entry in feed.entries)
    sizes = [sorted(re.findall(r"[\d.]+× slower", text)) for text in (terminal, entries, page.inner_text("main"))]
    assert sizes == [[f"{size}× slower" for size in ("1.13", "1.30", "1.50", "1.50", "1.50", "3.00")]] * 3
    assert "20.0× faster" in terminal
    expect(section(page, "Improvements")).to_contain_text("20.0× faster")


def test_a_failure_has_one_start_with_its_gap_and_its_last_line(page, faulty, detected, feed):
    (failure,) = detected["failures"]
    assert (failure["since"], failure["unmeasured"]) == (faulty.hash(FAILS_FROM), 1)
    visit(page, faulty.index)
    assert commits_of(section(page, "Failing")) == [failure["since"]]
    expect(section(page, "Failing")).to_contain_text(
        re.compile("Somewhere in these 2.*the last line.* bisect ", re.DOTALL)
    )
    (entry,) = (entry for entry in feed.entries if "fail" in entry.title)
    assert entry.link.endswith(failure["since"])
    assert entry.title.startswith("1 case began to fail somewhere in these 2 commits")
    commit_page(page, faulty, FAILS_FROM)
    expect(section(page, "Began to fail")).to_contain_text("ValueError: no such shape")
    commit_page(page, faulty, FAILS_FROM + 2)
    assert commits_of(section(page, "Failing")) == [failure["since"]]


@pytest.mark.parametrize("name", [*ODD_NAMES, "suite.time_text('a b')"])
def test_any_name_can_be_read_followed_pasted_and_downloaded(page, faulty, feed, name):
    def selected(pattern):
        changes = json.loads(faulty.cli("detect", "-b", pattern, "--format", "json").stdout)["changes"]
        return [change["benchmark"] for change in changes]

    card = visit(page, faulty.index, "/?" + urlencode({"q": name, "show": "regressions"})).locator("article")
    assert selected(card.locator(".case").inner_text()) == [name]
    words = shell_words(card.locator(".command code").inner_text())
    assert selected(words[words.index("-b") + 1]) == [name]
    assert words[5:] == (["--pytest", "my perf", "--env", "HF_TOKEN="] if name == NODE_ID else []) + [
        "--config",
        str(faulty.path / "asv.conf.json"),
    ]
    card.locator(".case").click()
    settled(page)
    page.reload()
    assert name.startswith(settled(page).locator("h1").inner_text())
    assert {row["benchmark"] for row in download_csv(page)} == {"'" * name.startswith("=") + name}
    texts = [ET.fromstring(f"<p>{entry.content[0].value}</p>").itertext() for entry in feed.entries]
    assert any(name.replace("\n\t", " ") in "".join(text) for text in texts)


def test_the_badge_is_red_and_a_commit_lists_its_watch_while_nothing_builds(page, tmp_path):
    folder = stored.Folder(tmp_path)
    for number in range(20):
        folder.run(number, {"suite.time_a": 1 + 4 * (number == 19), "suite.time_b": 1})
    folder.run(20, {name: [[None], [], "v1"] for name in ("suite.time_a", "suite.time_b")})
    folder.cli("publish")
    badge = ET.parse(tmp_path / "html/badge.svg").getroot()
    assert badge.get("aria-label") == "performance: 2 failing"
    assert "#b42318" in ET.tostring(badge, "unicode")
    expect(visit(page, tmp_path / "html/index.html").locator("h1")).to_have_text("2 failing cases")
    visit(page, tmp_path / "html/index.html", f"/commit?hash={folder.hash(19)}")
    expect(section(page, "To watch")).to_contain_text("suite.time_a")
