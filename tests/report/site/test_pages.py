"""The site in Chromium, as a maintainer uses it."""

import re
import threading

import pytest
from playwright.sync_api import expect

from mlperf_track.model.benchmarks import Case
from mlperf_track.report.site.server import site_server
from tests import toy
from tests.report.site import histories
from tests.report.site.browser import download_csv, section, settled, shell_words, visit
from tests.report.site.histories import COMMITS, FORMULA, HOSTILE, STEP

DECODE = "/benchmark?name=text.Decode.time_decode"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return histories.eventful(tmp_path_factory.mktemp("eventful"))


@pytest.fixture(scope="module")
def index(project):
    project.track("publish", "-o", "a sub folder/é #1")
    return project.folder / "a sub folder/é #1/index.html"


def test_from_the_front_page_to_a_change_its_chart_and_its_commit_and_back(page, project, index):
    expect(visit(page, index).locator("h1")).to_have_text("4 open regressions at 2 commits")
    change = section(page, "Open regressions").locator(".finding", has_text="('cpu', 64)")
    expect(change).to_contain_text(["1.88k → 941 ops/s2.00× slowerconfirmed"])
    change.get_by_role("link").click()

    expect(settled(page).locator("canvas")).to_be_visible()
    expect(page.locator(".key")).to_contain_text("points are medians")
    expect(page.locator(".readout li")).to_have_count(1)
    expect(page.locator(".readout")).to_contain_text(f"Change {STEP}")
    expect(section(page, "Source")).to_contain_text("def time_decode")
    section(page, "Changes").get_by_role("link", name=f"Change {STEP}").click()

    expect(settled(page).locator(".evidence")).to_contain_text("interval ÷2.08 to ÷1.92")
    expect(page.locator(".rounds circle")).to_have_count(6)
    diff = page.get_by_role("link", name="View the diff")
    expect(diff).to_have_attribute("href", f"https://example.org/toy/commit/{project.hashes[STEP]}")

    page.go_back()
    expect(page.locator("h1")).to_have_text("text.Decode.time_decode")
    page.go_back()
    expect(page.locator("h1")).to_contain_text("open regressions")


def test_the_front_page_sorts_findings_by_what_they_need(page, index):
    visit(page, index)
    titles = [re.sub(r"\d+$", "", text) for text in page.locator("h2").all_text_contents()]
    assert titles[:3] == ["Open regressions", "Failing", "Improvements"]
    expect(section(page, "Improvements")).to_contain_text("model.track_tokens")
    expect(section(page, "Changed")).to_contain_text("model.track_score")
    expect(section(page, "Failing")).to_contain_text(f"ValueError: {HOSTILE}")
    expect(section(page, "Skipped")).to_contain_text(re.compile(r"\('cuda', 8\)no CUDA device"))
    expect(section(page, "Settled")).to_contain_text(re.compile("A larger cache.*123 GB → 247 GB.*worse.*accepted"))


def test_cases_that_a_run_left_out_are_not_listed_as_skipped_nor_swept(page, tmp_path):
    suite = """
        def track_size(device, size):
            return len(size)

        def setup(device, size):
            if device == "mps":
                raise NotImplementedError("no such device")

        track_size.params = [["cpu", "cuda", "mps"], ["small", "larger"]]
        track_size.param_names = ["device", "size"]
    """
    project = toy.project(tmp_path, [""], suite, environment_type="existing")
    project.track("run", "-b", "cpu|mps")
    project.track("publish")
    index = project.folder / "html/index.html"
    visit(page, index)
    expect(section(page, "Skipped")).to_contain_text("no such device")
    expect(section(page, "Skipped")).not_to_contain_text("cuda")
    for route in ("/benchmarks", "/benchmark?name=suite.track_size"):
        expect(visit(page, index, route)).not_to_contain_text("cuda")
    main = visit(page, index, "/benchmark?name=suite.track_size&view=sweep")
    expect(main.get_by_label("Along", exact=True)).to_have_value("size")


def test_a_commit_shows_its_whole_explanation(page, project, index):
    visit(page, index, f"/commit?hash={project.hashes[STEP][:10]}")
    why = section(page, "Why")
    for text in (
        *(
            "clean_uptoy/decoder.py · file changed",
            "+420 µs",
            "<listcomp> new",
            "lookup gone",
            "aten::copy_",
            "explain 94%",
        ),
        *("tokenizers0.210.22÷1.82", "threads21", f"+ {HOSTILE}", "Clean up each token", "slowed the call"),
        *("in str.replace", "1 → 40 calls", "Decoder.decode"),
    ):
        expect(why).to_contain_text(text)
    more, new, less = (bar.bounding_box() for bar in why.locator(".bar").all()[:3])
    assert more["width"] / new["width"] == pytest.approx(420 / 200, rel=0.02)
    assert less["x"] + less["width"] == pytest.approx(more["x"], abs=1)
    expect(section(page, "Regressions")).to_contain_text(f"Under review {HOSTILE}")


def test_a_comparison_that_belongs_to_no_change_can_be_reached(page, index):
    visit(page, index).get_by_role("link", name="Try a cache").click()
    expect(settled(page).locator("h1")).to_have_text("Try a cache")
    page.get_by_role("button", name="Evidence for").click()
    expect(page.locator(".evidence")).to_contain_text("same interval ÷1.020 to ×1.020")
    expect(section(page, "Why")).to_contain_text("Not comparable")


def test_the_list_is_searched_filtered_and_sorted_through_its_url(page, index):
    rows = visit(page, index, "/benchmarks").locator("tbody tr")
    expect(rows).to_have_count(13)
    page.keyboard.press("/")
    page.keyboard.type("DECODE text")
    expect(rows).to_have_count(6)
    page.get_by_label("Device").select_option("cpu")
    page.get_by_role("button", name="Latest").click()
    settled(page)
    page.reload()
    expect(rows.locator(".params")).to_have_text(["('cpu', 1)", "('cpu', 8)", "('cpu', 64)"])
    expect(visit(page, index, "/benchmarks?family=model&state=failing").locator("tbody .case")).to_have_text(
        ["model.time_crash"]
    )


@pytest.mark.parametrize(
    ("route", "cases"),
    [
        ("/benchmark?name=text.time_quoted", [Case("text.time_quoted", (text,)) for text in (HOSTILE, FORMULA)]),
        (f"{DECODE}&p-batch=8", [Case("text.Decode.time_decode", ("'cpu'", "8"))]),
    ],
)
def test_dragging_over_a_range_gives_a_command_for_exactly_those_cases(page, project, index, route, cases):
    box = visit(page, index, route).locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 2.5 / COMMITS, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 13.5 / COMMITS, box["y"] + 50, steps=4)
    page.mouse.up()

    program, verb, commits, *options, flag, size = shell_words(page.locator(".command code").inner_text())
    assert [program, verb, commits] == [
        "mlperf-track",
        "bisect",
        f"{project.hashes[2][:12]}..{project.hashes[13][:12]}",
    ]
    assert [flag, size] == ["--size", "full"]
    assert options[::2] == ["-b"] * len(cases)
    assert options[1::2] == [case.label for case in cases]
    assert len(download_csv(page)) == 12 * len(cases)


def test_the_chart_works_from_the_keyboard(page, project, index):
    visit(page, index, "/benchmark?name=model.time_crash").locator(".plot").focus()
    expect(page.locator(".readout li")).to_contain_text("failed")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout li")).to_contain_text("ops/s")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Change 1")


def test_each_option_redraws_the_chart_and_keeps_the_focus(page, index):
    visit(page, index, DECODE)
    pictures = {page.evaluate("document.querySelector('canvas').toDataURL()")}
    for name in ("Log", "Dates", "cuda"):
        page.get_by_role("button", name=name).click()
        settled(page)
        expect(page.get_by_role("button", name=name, pressed=True)).to_be_focused()
        pictures.add(page.evaluate("document.querySelector('canvas').toDataURL()"))
    page.locator("#theme").click()
    pictures.add(page.evaluate("document.querySelector('canvas').toDataURL()"))
    assert len(pictures) == 5
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_sweep_orders_a_numeric_parameter(page, project, index):
    main = visit(page, index, f"{DECODE}&view=sweep&at={project.hashes[0]}")
    expect(main.locator("tbody th")).to_have_text(["1", "8", "64"])
    expect(main.locator("tbody td").last).to_have_text(re.compile(r"1\.\d\dk ops/s"))


def test_csv_keeps_digits_and_runs_no_formula(page, index):
    visit(page, index, "/benchmark?name=model.track_memory")
    rows = download_csv(page)
    assert [rows[0]["value"], rows[-1]["value"]] == ["123456789012", "246913578024"]
    assert rows[-1]["subject"] == f"'{FORMULA} {HOSTILE}"
    visit(page, index, "/benchmark?name=model.track_score")
    assert float(download_csv(page)[0]["value"]) == pytest.approx(-3, rel=0.05)
    visit(page, index, "/benchmark?name=text.time_edited")
    first = download_csv(page)[0]
    assert [first[key] for key in ("value", "low_quartile", "ops_per_second")] == ["0.4", "0.396", "2.5"]


def test_two_commits_side_by_side_are_unpaired_and_stop_at_a_break(page, project, index):
    main = visit(page, index, f"/compare?base=v1.0&head={project.hashes[-1]}")
    expect(main.locator("h1")).to_contain_text("unpaired")
    expect(main.locator(".finding", has_text="track_tokens")).to_contain_text("better")
    expect(main.locator(".finding", has_text="('cpu', 1)")).not_to_contain_text(re.compile("slower|faster"))
    expect(main.locator(".finding", has_text="time_edited")).to_contain_text("not comparable")
    expect(main.locator(".finding", has_text="time_crash")).to_contain_text("→ failed")
    page.get_by_role("button", name="Swap").click()
    expect(main.locator(".finding", has_text="track_tokens")).to_contain_text("worse")


def test_every_view_fits_a_phone_and_shows_text_as_text(page, project, index):
    page.set_viewport_size({"width": 360, "height": 700})
    quoted = "/benchmark?name=text.time_quoted"
    commits = [f"/commit?hash={project.hashes[row]}" for row in (STEP, -1)]
    for route in ("", "/benchmarks", quoted, f"{quoted}&view=sweep", "/compare", *commits):
        expect(visit(page, index, route)).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, route


def test_links_into_the_site_that_asv_wrote_still_work(page, project, index):
    visit(page, index, f"text.Decode.time_decode?p-batch=8&commits={project.hashes[3]}-{project.hashes[5]}")
    expect(page.locator(".readout")).to_contain_text(re.compile("Change 5.*batch=8"))


@pytest.mark.parametrize("route", ["/nowhere", "/commit?hash=zzz", "/benchmark?name=constructor", "/compare?base=%"])
def test_a_wrong_address_says_so(page, index, route):
    expect(visit(page, index, route).locator("h1")).to_have_text("Not found")


def test_it_works_from_a_web_server(page, index):
    with site_server(index.parent, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page.goto(f"{server.url}#{DECODE}")
            expect(page.locator(".readout li")).to_have_count(3)
        finally:
            server.shutdown()


def test_an_empty_history_says_what_to_run(page, tmp_path):
    empty = toy.project(tmp_path, [""])
    empty.track("publish")
    for route in ("", "/benchmarks", "/compare"):
        expect(visit(page, empty.folder / "html/index.html", route)).to_contain_text("mlperf-track walk")
