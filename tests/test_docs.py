"""The manual's commands, examples and links work."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import click
import pytest

from mlperf_track.cli import main
from mlperf_track.model.settings import Settings
from tests import toy
from tests.stored import data_js, data_js_entry, pytest_benchmark_file

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
REFERENCE = PAGES["reference.md"].read_text()

# Every other command on every page is run. These are only parsed, and tests of their own run the like.
NEEDS_DOWNLOADS = r"^blame |--releases|--with torch|--device cpu"
NEEDS_MORE = r"--scheduler|--self-check"  # a cluster; minutes
BEFORE, AFTER = toy.sleeping(parse=0.002, render=0.002), toy.sleeping(parse=0.04, render=0.002)
ASV_SUITE = """\
import toy

def track_parse(): return toy.parse()
def track_render(): return toy.render()
track_parse.unit = track_render.unit = "items/s"
"""
PYTEST_SUITE = "import toy\n\ndef test_parse(benchmark):\n    benchmark(toy.parse)\n"
RENDER_TEST = "\ndef test_render(benchmark):\n    benchmark(toy.render)\n"


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def commands(page):
    lines = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", " ").splitlines()
    matches = (re.match(r"(?:\$ )?mlperf-track (.*?)(?: [>|&].*)?$", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in matches if match]


def runnable(page):
    return [each for each in commands(page) if not re.search(f"{NEEDS_DOWNLOADS}|{NEEDS_MORE}", " ".join(each))]


def run_page(project, page):
    """What each command printed."""
    return [project.track(*arguments).stdout for arguments in runnable(page)]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_commands_parse(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for arguments in commands(page):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), arguments.pop(0))
        command.make_parser(click.Context(command)).parse_args(arguments)  # raises on an unknown option


def test_no_page_has_commands_that_are_never_run():
    with_a_test = {"README.md", "your-library.md", "detection.md", "bisect.md", "site.md", "triage.md", "import.md"}
    with_a_test |= {"everyday.md", "pytest.md", "reach.md", "scripts.md", "start.md", "ci.md"}
    assert {page for page in PAGES if runnable(page)} <= with_a_test


def test_the_reference_names_every_command_option_and_setting():
    context = click.Context(main)
    names = [setting.name.removesuffix("_packages") for setting in fields(Settings)]
    for name in main.list_commands(context):
        options = [each for each in main.get_command(context, name).params if isinstance(each, click.Option)]
        names += [name, *(max(option.opts, key=len) for option in options)]
    assert {name for name in names if not re.search(rf"[` ]{name}[` ]", REFERENCE)} == set()


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_help_page_has_an_example(name):
    help_page = re.sub(r"\n +", "\n  ", main.get_command(None, name).help)
    assert re.search(rf"Examples?:\n  mlperf-track {name}", help_page)


def test_the_pages_for_an_asv_suite(tmp_path):
    source = "def parse(): return {}\ndef render(): return 5\n"
    project = toy.project(tmp_path, [source.format(2)] * 4 + [source.format(1)] * 4, ASV_SUITE)
    culprit = project.hashes[4]

    assert "14 results at 7 commits" in run_page(project, "your-library.md")[0]
    assert "candidate" in run_page(project, "detection.md")[0]
    compared, bisected, walked = run_page(project, "bisect.md")
    assert compared.startswith("1 slower")
    assert f"{culprit[:8]} Change 4" in bisected
    assert "confirmed" in walked
    assert "1 open regression" in project.track(*runnable("README.md")[-1]).stdout
    assert (project.folder / run_page(project, "site.md")[0].strip()).is_file()

    (script,) = blocks("reference.md", "python")
    output = subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True)
    assert output.startswith(f"{culprit} suite.track_parse regression")

    questions = [["walk"], ["run"], ["bisect", "main~7..main"], ["list"], ["show", "main"]]
    reports = [project.json(*arguments) for arguments in questions]
    entries = [entry for report in reports for value in report.values() if isinstance(value, list) for entry in value]
    keys = {key for each in (*reports, *entries) if isinstance(each, dict) for key in each}
    assert [key for key in keys if f"`{key}`" not in REFERENCE] == []

    run_page(project, "triage.md")
    project.track("detect", "--fail-on-regression")
    write(project.folder, {"triage.toml": blocks("triage.md", "toml")[0]})
    assert "time_disk_" in project.track("triage", "list").stdout

    runs = [data_js_entry(number, [("test_parse", 250, "iter/sec")]) for number in range(3)]
    files = {name: json.dumps(pytest_benchmark_file(0, {"test_parse": 1.0})) for name in ("base.json", "head.json")}
    write(project.folder, {"dev/bench/data.js": data_js({"Benchmark": runs}), **files})
    imported, *compared = run_page(project, "import.md")
    assert imported.startswith("Read 3 values of 3 runs")
    assert all("unpaired" in report.lower() for report in compared)

    write(project.folder, {"benchmarks/example.py": blocks("your-library.md", "python")[0]})
    tried, listed, *_ = run_page(project, "everyday.md")
    assert "Tried 4 cases once, and none failed" in tried
    assert "example.Tokenize.time_split(64)" in listed


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A library with no config, whose newest commit is slower. The pages name that commit in several ways."""
    repo = tmp_path_factory.mktemp("docs") / "toy"
    hashes = toy.library(repo, [BEFORE, AFTER])
    files = {"repro.py": "import toy\ntoy.parse()\n", "train.py": "print('tokens/s: 1,234.5')\n"}
    write(repo, {"benchmarks/test_toy.py": PYTEST_SUITE, "perf/test_toy.py": PYTEST_SUITE + RENDER_TEST, **files})
    toy.git(repo, "branch", "my-branch")
    return toy.Project(repo, repo, hashes)


def test_the_readme_for_a_pytest_suite(repository):
    compare, _walk = runnable("README.md")
    toy.git(repository.repo, "checkout", "-q", "my-branch")
    toy.git(repository.repo, "branch", "-f", "main", repository.hashes[0])
    try:
        report = repository.track(*compare).stdout
    finally:
        toy.git(repository.repo, "checkout", "-q", "-B", "main", repository.hashes[1])
    assert report.startswith("1 slower")
    assert "Why: parse" in report


def test_the_pages_for_a_pytest_suite(repository):
    assert re.search(r"benchmarks/test_toy.py::test_parse +slower", run_page(repository, "pytest.md")[0])
    assert run_page(repository, "reach.md")[0].startswith("1 slower; 1 not reached")


def test_the_page_for_scripts_and_commands(repository):
    script, command = run_page(repository, "scripts.md")
    assert re.search(r"repro.py::toy.parse\(\) +slower", script)
    assert "1.23k tokens/s" in command


def test_the_pages_for_setting_up(tmp_path):
    repo = tmp_path / "toy"
    project = toy.Project(repo, repo, toy.library(repo, [BEFORE]))
    write(repo, {"benchmarks/test_toy.py": PYTEST_SUITE})
    (shown,) = (block for block in blocks("start.md", "console") if " init " in block)
    assert run_page(project, "start.md") == [shown.partition("\n")[2]]
    assert run_page(project, "ci.md")[0].count("Wrote .github/workflows/") == 2
