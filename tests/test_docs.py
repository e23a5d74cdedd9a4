"""The manual's commands, examples and links work."""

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

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    lines = "".join(blocks(page, "(?:sh|console)")).replace("\\\n", " ").splitlines()
    matches = (re.match(r"(?:\$ )?mlperf-track (.*?)(?: [>|&].*)?$", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in matches if match]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for arguments in commands(page):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), arguments.pop(0))
        command.make_parser(click.Context(command)).parse_args(arguments)  # raises on an unknown option


def test_the_reference_names_every_command_and_setting():
    names = [
        *main.list_commands(click.Context(main)),
        *(setting.name.removesuffix("_packages") for setting in fields(Settings)),
    ]
    assert [name for name in names if f"`{name}" not in REFERENCE] == []


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_help_page_has_an_example(name):
    assert f"Example:\n  mlperf-track {name}" in re.sub(r"\n +", "\n  ", main.get_command(None, name).help)


def test_the_commands_for_a_library_run_as_written(tmp_path):
    suite = "import toy\ndef track_rate(): return toy.RATE\ntrack_rate.unit = 'items/s'\n"
    project = toy.project(tmp_path, ["RATE = 1"] * 4 + ["RATE = 2"] * 4, suite)
    toy.git(project.repo, "branch", "my-branch")
    for page in ("your-library.md", "bisect.md"):
        for arguments in commands(ROOT / "docs" / page):
            project.track(*arguments)
    assert (project.folder / "public" / "index.html").is_file()

    (script,) = blocks(ROOT / "docs" / "reference.md", "python")
    output = subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, text=True)
    assert output.startswith(f"{project.hashes[4]} suite.track_rate improvement")

    reports = [project.json("walk"), project.json("run"), project.json("bisect", "main~7..main")]
    entries = [entry for report in reports for value in report.values() if isinstance(value, list) for entry in value]
    keys = {key for each in (*reports, *entries) if isinstance(each, dict) for key in each}
    assert [key for key in keys if f"`{key}`" not in REFERENCE] == []

    (example,) = blocks(ROOT / "docs" / "your-library.md", "python")
    (project.folder / "benchmarks" / "example.py").write_text(example)
    assert [result["state"] for result in project.json("run", "-b", "Tokenize")["results"]] == ["measured"] * 2
