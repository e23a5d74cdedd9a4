"""Plugins that would measure, spread, repeat, reseed or cut short a test. They stay off, installed or not.

Their options, settings, marks and hooks are still accepted, because projects have them in `addopts` and conftest files.
This module is the plugin that accepts them.
"""

from __future__ import annotations

import re
import uuid
from pathlib import Path
from typing import Any, Iterator

import pytest

_PLUGINS = """
    benchmark pytest_benchmark.plugin codspeed pytest_codspeed.plugin xdist xdist.plugin xdist.looponfail pytest_cov
    pytest_cov.plugin randomly random_order rerunfailures flaky pytest-retry timeout pytest_forked unraisableexception
"""
_FLAGS = """
    --benchmark-disable-gc --benchmark-skip --benchmark-disable --benchmark-enable --benchmark-only --benchmark-autosave
    --benchmark-save-data --benchmark-verbose --benchmark-quiet --codspeed --looponfail --loadscope-reorder
    --no-loadscope-reorder --no-cov --no-cov-on-fail --cov-append --cov-branch --cov-reset --random-order --forked
    --randomly-dont-reset-seed --randomly-dont-reorganize --fail-on-flaky --force-flaky --no-flaky-report
    --no-success-flaky-report --timeout-disable-debugger-detection
"""
_WITH_VALUE = """
    --benchmark-min-time --benchmark-max-time --benchmark-min-rounds --benchmark-precision --benchmark-confidence
    --benchmark-timer --benchmark-calibration-precision --benchmark-warmup-iterations --benchmark-save --benchmark-json
    --benchmark-cprofile --benchmark-cprofile-loops --benchmark-cprofile-top --benchmark-storage --benchmark-sort
    --benchmark-group-by --benchmark-columns --benchmark-name --benchmark-time-unit --codspeed-mode
    --codspeed-warmup-time --codspeed-max-time --codspeed-max-rounds --maxprocesses --max-worker-restart --dist --tx
    --px --rsyncdir --rsyncignore --testrunuid --maxschedchunk --cov-report --cov-config --cov-fail-under
    --cov-precision --cov-context --randomly-seed --random-order-bucket --random-order-seed --reruns --reruns-delay
    --force-reruns --only-rerun --rerun-except --retries --retry-delay --max-runs --min-passes --timeout
    --timeout-method --timeout_method --session-timeout
"""
_VALUE_OPTIONAL = """
    --benchmark-warmup --benchmark-compare --benchmark-cprofile-dump --benchmark-netrc --benchmark-histogram --cov
"""
_SETTINGS = """
    rsyncdirs rsyncignore looponfailroots reruns reruns_delay retries retry_delay timeout timeout_method
    timeout_func_only timeout_disable_debugger_detection session_timeout
"""
_MARKS = "benchmark codspeed_benchmark xdist_group no_cover random_order flaky timeout forked"
_HOOKS = re.compile(r"pytest_(benchmark_|xdist_|timeout_|testnode|configure_node|handlecrashitem|set_\w+_exceptions)")
# What is in force, for the conftest files that ask
_IN_FORCE = {
    "benchmark_skip": False,
    "benchmark_disable": False,
    "benchmark_enable": True,
    "benchmark_only": True,
    "numprocesses": None,
    "dist": "no",
    "usepdb": False,
    "trace": False,
}


def fixed_options(scratch: str) -> list[str]:
    """They come last, and so overrule the project's."""
    settings = ("required_plugins=", "faulthandler_timeout=0", f"cache_dir={Path(scratch, 'pytest-cache')}")
    return [
        *(word for name in _PLUGINS.split() for word in ("-p", f"no:{name}")),
        *(word for setting in settings for word in ("-o", setting)),
        f"--basetemp={Path(scratch, 'pytest-tmp')}",
        "--capture=no",  # the tracker keeps the output, also of a process that dies
    ]


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: Any) -> Iterator[None]:
    yield  # a conftest may define one of these itself
    groups = (parser._anonymous, *parser._groups)
    taken = {name for group in groups for option in group.options for name in option.names()}
    add = parser.getgroup("replaced plugins")._addoption  # unlike `addoption`, it allows -n
    for names, attributes in _options():
        if taken.isdisjoint(names):
            add(*names, **attributes)
    for name in _SETTINGS.split():
        if name not in parser._inidict:
            parser.addini(name, "has no effect on a measurement")


def pytest_plugin_registered(plugin: Any, manager: Any) -> None:
    for caller in manager.get_hookcallers(plugin) or ():
        for implementation in caller.get_hookimpls() if _HOOKS.match(caller.name) else ():
            implementation.optionalhook = True


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    vars(config.option).update(_IN_FORCE)
    for name in _MARKS.split():
        config.addinivalue_line("markers", name)


@pytest.fixture(scope="session")
def worker_id() -> str:
    return "master"  # as xdist says without workers


@pytest.fixture(scope="session")
def testrun_uid() -> str:
    return uuid.uuid4().hex


@pytest.fixture
def no_cover() -> None:
    """Coverage is off already."""


def _options() -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    yield from (((name,), {"action": "store_true"}) for name in _FLAGS.split())
    yield from (((name,), {}) for name in _WITH_VALUE.split())
    yield from (((name,), {"nargs": "?"}) for name in _VALUE_OPTIONAL.split())
    yield ("--benchmark-compare-fail",), {"nargs": "+"}
    yield ("-n", "--numprocesses"), {}
    yield ("-d",), {"action": "store_true", "dest": "distload"}
