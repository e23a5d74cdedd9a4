"""Finding one's way: addresses, Back, typed commits, filters, downloads and the flame graph."""

import re

import pytest
from playwright.sync_api import expect

from tests import stored
from tests.report.site import faults
from tests.report.site.browser import download_csv, section, settled, shell_words, visit
from tests.report.site.faults import CULPRIT, GAP_END, MEASURED, SIZES

GAP = "/benchmark?name=suite.time_gap"
WIDE = "/benchmark?name=suite.time_wide"


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    return settled(page)


def test_two_tags_are_compared_and_an_unmeasured_one_says_how_to_measure_it(page, faulty):
    visit(page, faulty.index, "/compare")
    enter(page, "Base", "v1.0")
    main = enter(page, "Head", "v2.0")
    expect(main.locator("h1")).to_contain_text("v1.0 → v2.0")
    expect(main.locator(".finding", has_text="time_gap")).to_contain_text("3.00× slower")
    expect(main.locator("option[value='v2.1']").first).to_have_attribute("label", re.compile("not measured"))
    expect(enter(page, "Head", "v2.1").get_by_role("alert")).to_contain_text("v2.1")
    assert shell_words(main.locator(".command code").inner_text())[1:3] == ["run", f"{faulty.hash(37)[:12]}^!"]


@pytest.mark.parametrize(
    ("show", "names"),
    [("Slower", ["gap", "text"]), ("Failing", ["breaks"]), ("Slower or failing", ["breaks", "gap", "text"])],
)
def test_compare_filters_what_got_slower_or_fails(page, faulty, show, names):
    main = visit(page, faulty.index, f"/compare?base={faulty.hash(20)}&head=v2.0&q=suite")
    main.get_by_label("Show").select_option(label=show)
    expect(main.locator(".finding .case")).to_have_text([re.compile(f"time_{name}") for name in names])


def test_the_csv_has_every_row_of_every_chosen_case(page, tmp_path):
    folder = stored.Folder(tmp_path)
    for number in range(4):
        sizes = SIZES if number < 2 else SIZES[8:]
        folder.run(number, {"suite.time_wide": [[1] * len(sizes), [sizes], "v1"]})
    folder.listing(faults.ENTRIES[5])
    folder.cli("publish")
    expect(visit(page, tmp_path / "html/index.html", WIDE)).to_contain_text("The first 8 of 12")
    assert len(download_csv(page)) == 2 * 12 + 2 * 4


def test_a_view_that_is_left_while_it_loads_leaves_the_url_alone(page, faulty):
    visit(page, faulty.index)
    page.evaluate(
        """async () => {
          const load = loadPairs;
          const left = new Promise((leave) => (window.leave = leave));
          const loading = new Promise((started) => {
            loadPairs = (...all) => (started(), left.then(() => load(...all)));
          });
          location.hash = "/compare";
          await loading;
          const search = document.querySelector("input[type=search]");
          search.value = "typed too late";
          search.dispatchEvent(new Event("input"));
          window.urlWhileLoading = location.hash;
          location.hash = "/benchmarks";
        }"""
    )
    expect(page.locator("h1")).to_have_text("Benchmarks")
    page.evaluate("async () => (leave(), await comparePage(new URLSearchParams()), null)")
    assert page.evaluate("[urlWhileLoading, location.hash]") == ["#/compare", "#/benchmarks"]
    expect(page.locator("h1")).to_have_text("Benchmarks")


def test_back_keeps_the_place_with_what_was_typed_and_unfolded(page, faulty):
    page.set_viewport_size({"width": 1000, "height": 400})
    visit(page, faulty.index).get_by_label("Search").fill("suite")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    section(page, "Failing").locator("summary").click()
    muted = section(page, "Muted").get_by_role("link")
    muted.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    muted.click()
    expect(page.locator("h1")).to_have_text("suite.time_muted")
    page.go_back()
    expect(section(page, "Failing").locator("pre")).to_be_visible()
    assert page.evaluate("scrollY") == place > 0
    expect(page.get_by_label("Search")).to_have_value("suite")
    page.go_forward()
    expect(page.locator("canvas")).to_have_count(1)


@pytest.mark.parametrize(
    "route", [f"{GAP}&at=", f"{GAP}&from=", f"{GAP}&to=", f"{WIDE}&view=sweep&at=", "/compare?head="]
)
def test_an_unknown_commit_is_named(page, faulty, route):
    expect(visit(page, faulty.index, route + "v9.9").get_by_role("alert")).to_contain_text("v9.9")


def test_a_value_is_read_by_a_typed_hash_or_tag_and_under_the_pointer(page, faulty):
    visit(page, faulty.index, f"{GAP}&from={faulty.hash(30)}")
    expect(enter(page, "Go to", "v1.0").locator(".readout")).to_contain_text(re.compile("Change 2.*1.00 ops/s"))
    typed = f" {faulty.hash(GAP_END)[:7].upper()} "
    expect(enter(page, "Go to", typed).locator(".readout")).to_contain_text(re.compile("Change 24.*0.333 ops/s"))
    box = page.locator(".u-over").bounding_box()
    x, y = box["x"] + box["width"] * 3.5 / len(MEASURED), box["y"] + 80
    page.mouse.move(x, y)
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile("Change 6.*1.00 ops/s"))
    tooltip = page.get_by_role("tooltip").bounding_box()
    assert 0 < tooltip["x"] - x < 30
    assert 0 < tooltip["y"] - y < 30


@pytest.mark.parametrize(("words", "found"), [("batch_size", 12), ("batch_size=2048", 1), ("gpu-box", 1), ("zen", 1)])
def test_a_search_finds_parameters_and_machines(page, faulty, words, found):
    visit(page, faulty.index, "/benchmarks").get_by_label("Search").fill(words)
    expect(page.locator("tbody tr")).to_have_count(found)


def test_a_sweep_opens_at_the_newest_commit_with_values(page, faulty):
    main = visit(page, faulty.index, f"{WIDE}&view=sweep")
    expect(main.get_by_label("At", exact=True)).to_have_value("v2.0")
    expect(main.locator("tbody td", has_text="ops/s")).to_have_count(4)


def test_the_cases_of_a_parametrised_pytest_test_share_a_page_and_a_sweep(page, tmp_path):
    test, folder = "perf/test_x.py::test_work", stored.Folder(tmp_path)
    cases = {f"{test}[{size}-{device}]": (size, device) for size in (100, 20) for device in ("cpu", "cuda")}
    sweeps = {
        name: {"name": test, "params": {"size": str(size), "device": repr(device)}}
        for name, (size, device) in cases.items()
    }
    folder.listing(*(stored.entry(name, type="time", unit="seconds", sweep=sweep) for name, sweep in sweeps.items()))
    folder.run(0, {name: size for name, (size, _) in cases.items()})
    folder.cli("publish")
    main = visit(page, tmp_path / "html/index.html", "/benchmarks?device=cuda&q=size%3D20")
    main.locator("tbody a").click()
    expect(main.locator(".readout li")).to_contain_text(["size=20, device=cuda0.0500 ops/s"])
    main.get_by_role("button", name="Sweep").click()
    expect(main.locator("tbody tr")).to_have_text(["200.0500 ops/s", "1000.0100 ops/s"])
    assert [row["benchmark"] for row in download_csv(page)] == [f"{test}[100-cuda]", f"{test}[20-cuda]"]


def test_without_the_repository_no_command_measures(page, tmp_path):
    folder = faults.build(tmp_path, commits=0)
    folder.cli("publish")
    for route in ("", f"{GAP}&from={folder.hash(4)}", f"/commit?hash={folder.hash(GAP_END)}", "/compare"):
        main = visit(page, tmp_path / "html/index.html", route)
        expect(main).not_to_contain_text(re.compile("mlperf-track (bisect|compare|run|explain)"))
    expect(visit(page, tmp_path / "html/index.html")).to_contain_text("Somewhere in this range")


def test_the_flame_graph_shows_both_sides_zooms_searches_and_links_to_the_source(page, faulty):
    def frame(name):
        return page.locator(f".frame[name$='{name}'] rect")

    def expect_share(name, share):
        whole = page.locator(".flame").bounding_box()["width"]
        page.wait_for_function(
            "([rect, width]) => Math.abs(rect.getAttribute('width') - width) < 2",
            arg=[frame(name).element_handle(), share * whole],
        )

    visit(page, faulty.index, f"/commit?hash={faulty.hash(CULPRIT)}")
    expect_share("lookup", 0.5 / 1.625)
    expect(page.locator(".flame")).to_contain_text("<b>clean_up</b>")
    fills = [frame(name).evaluate("(rect) => getComputedStyle(rect).fill") for name in ("lookup", "<b>clean_up</b>")]
    gone, new = (list(map(float, re.findall(r"[\d.]+", fill))) for fill in fills)
    assert gone[1] > gone[0]
    assert new[0] > new[1]

    page.locator(".frame[name$=lookup]").click()
    expect_share("lookup", 1)
    source = f"https://example.org/toy/blob/{faulty.hash(CULPRIT - 1)}/src/toy/old.py#L7"
    expect(page.locator(".frame-facts a")).to_have_attribute("href", source)
    page.get_by_role("button", name="After").click()
    expect(frame("lookup")).to_have_count(0)
    page.get_by_label("Search the stacks").fill("A B.py")
    expect(frame("decode")).to_have_attribute("fill", "var(--flame-found)")
    page.keyboard.press("Enter")
    expect(page.locator(".frame-facts a").last).to_have_attribute("href", re.compile(r"/src/toy/a%20b\.py#L5$"))
    expect(page.locator(".function.heads")).to_contain_text(re.compile("Function.*Own time: change"))
