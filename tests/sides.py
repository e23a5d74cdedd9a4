"""Sides that run on this Python with nothing installed: a real worker for the price of one process."""

import contextlib
import os
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

from mlperf_track.measure.environments import Installation
from mlperf_track.measure.runners import runner_for
from mlperf_track.measure.side import Side
from mlperf_track.measure.suite import SuiteOptions, select
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.settings import Config, Settings


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    return folder


def suite_in(folder, asv=None, **settings):
    places = (folder / name for name in ("benchmarks", "results", "html", "env"))
    config = replace(Config(None, folder, "toy", None, (), *places), settings=Settings(**settings), asv=asv or {})
    return SuiteOptions(runner_for(config), "quick")


def asv_suite(folder, asv=None, **modules):
    write(folder, {"benchmarks/__init__.py": "", **{f"benchmarks/{name}.py": text for name, text in modules.items()}})
    return suite_in(folder, asv)


def side(suite, expected=None, **env):
    return Side(Installation(Path(sys.executable), {**os.environ, **env}, {}, expected or {}), suite)


@contextlib.contextmanager
def pair(suite, **env):
    """The benchmarks can tell the sides apart by the variable SIDE."""
    with side(suite, SIDE="base", **env) as base, side(suite, SIDE="head", **env) as head:
        yield base, head


def targets(suite, pattern="", **env):
    with side(suite, **{"SIDE": "base", **env}) as one:
        return select(one.discover().benchmarks, Selection((pattern,)), "quick")
