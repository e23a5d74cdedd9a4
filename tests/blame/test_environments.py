"""What is installed beside the package, without being told."""

import pytest
from packaging.version import Version

from mlperf_track.blame import pythons
from mlperf_track.blame.needs import script_needs
from mlperf_track.blame.ranges import find_range, pythons_for
from mlperf_track.blame.request import Request
from mlperf_track.blame.workspace import Workspace
from mlperf_track.measure.envs.matrix import OUR_PYTHON
from mlperf_track.measure.session import Options
from mlperf_track.model.errors import TrackError
from mlperf_track.model.suite_choice import SuiteChoice
from tests.blame.library import FAST, SLOW, folder_with, source

BLOCK = """\
# /// script
# requires-python = ">=3.9"
# dependencies = [
#   "toy[fast]==1", "rich<14", "six",
# ]
# ///
"""


def workspace_for(tmp_path, monkeypatch, script, **suite):
    monkeypatch.chdir(folder_with(tmp_path / "work", script, **{"helper.py": "import yaml"}).folder)
    return Workspace(Request("repro.py", (), SuiteChoice(**suite), Options()))


def test_imports_are_installed_and_ends_that_share_no_dependency_get_those_of_their_dates(tmp_path, index):
    index.publish("base", "1", "OLD = 1", day=1)
    index.publish("base", "2", "NEW = 1", day=3)
    index.publish("pyyaml", "1", files={"yaml.py": ""}, day=1)
    for day, needed, seconds in ((2, "OLD", FAST), (4, "NEW", FAST), (5, "NEW", SLOW)):
        index.publish("toy", str(day), f"from base import {needed}\n{source(seconds)}", requires=["base"], day=day)
    project = folder_with(tmp_path / "work", "import toy, yaml\n%time toy.work()\n")
    done = project.track("blame", "repro.py", "toy", "2..5")
    assert "Installing pyyaml for the script's imports" in done.stderr
    assert "Release  toy 5, after 4" in done.stdout
    assert "as of each release's date" in " ".join(done.stdout.split())


def test_a_pep_723_block_names_the_packages_and_with_goes_before_it(tmp_path, monkeypatch):
    workspace = workspace_for(tmp_path, monkeypatch, f"{BLOCK}import os, toy, helper\n", with_packages=["rich==14"])
    needs = script_needs(workspace, "toy")
    assert (needs.lines, needs.extras, needs.modules) == (["six", "rich==14"], ["fast"], {"toy", "yaml"})
    assert needs.is_declared
    assert "3.8" not in pythons.candidates(workspace, needs.pythons)


def test_only_pythons_with_wheels_of_both_ends_are_candidates(tmp_path, monkeypatch, index):
    for version, oldest_and_newest in {"1": ">=3.8,<3.11", "2": ">=3.10", "3": ">=3.11"}.items():
        index.publish("toy", version, requires_python=oldest_and_newest)
    workspace = workspace_for(tmp_path, monkeypatch, "import toy\n")
    needs = script_needs(workspace, "toy")

    def between(good, bad):
        return pythons_for(workspace, find_range(workspace, "toy", Version(good), Version(bad), needs), needs)

    assert between("1", "2") == ["3.10"]
    assert between("2", "3")[0] == OUR_PYTHON
    with pytest.raises(TrackError, match=r"lacks wheels of both ends for any one Python: 1 for 3.8, 3.9, 3.10; 3 for"):
        between("1", "3")
