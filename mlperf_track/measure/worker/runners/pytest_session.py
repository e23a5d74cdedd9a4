"""A pytest session that stays open, imports a test file when it is first asked for, and can be forked.

`pytest.main` does all in one go, so its steps are taken here. That needs a few of pytest's private names.
"""

from __future__ import annotations

import atexit
import io
import os
import re
from pathlib import Path
from typing import Any, Iterator

import pytest
from _pytest.config import ConftestImportFailure, _prepareconfig, create_terminal_writer
from _pytest.reports import CollectReport

from ..case import Skipped
from . import pytest_replaced
from .pytest_plugin import Plugin, as_error

_REMEDY = "If a plugin provides it, add that with --with"


class Session:
    def __init__(self, suite: dict[str, Any], plugin: Plugin) -> None:
        self.plugin = plugin
        self.deselected: list[Any] = []
        self._root: str = suite["root"]
        self._chosen = suite["chosen"]
        self._files: dict[str, Any] = {}
        self._items: dict[str, dict[str, Any]] = {}
        self._errors: dict[str, Exception] = {}  # by the file or folder that pytest couldn't collect
        self._is_listing = True
        os.chdir(suite["folder"])
        paths = list(dict.fromkeys(path for path, _ in self._chosen))
        self._start([*paths, *suite["options"], *pytest_replaced.fixed_options(suite["scratch"])])
        self._folder = Path.cwd()  # a conftest may have changed it

    def _start(self, arguments: list[str]) -> None:
        try:
            config: Any = _prepareconfig(arguments, [self, self.plugin, pytest_replaced])
            self._session: Any = pytest.Session.from_config(config)
            config._do_configure()
            if reporter := config.pluginmanager.get_plugin("terminalreporter"):
                reporter._tw = create_terminal_writer(config, io.StringIO())  # only the tests' output is of use
            config.hook.pytest_sessionstart(session=self._session)
            atexit.register(self._finish)  # not in a fork: the next case needs what the session has set up
            config.hook.pytest_collection(session=self._session)
        except pytest.UsageError as error:
            raise _usage_error(error) from None
        except (ConftestImportFailure, pytest.skip.Exception, pytest.fail.Exception, SystemExit) as error:
            raise _cause(error) from None
        self._is_listing = False

    def _finish(self) -> None:
        config = self._session.config
        config.hook.pytest_sessionfinish(session=self._session, exitstatus=pytest.ExitCode.OK)
        config._ensure_unconfigure()

    def modules(self) -> list[str]:
        """The test files, as paths from the repository's root."""
        patterns = self._session.config.getini("python_files")
        unlisted = (file for name in self._errors for each in patterns for file in Path(self._root, name).rglob(each))
        return list(dict.fromkeys([*self._files, *(os.path.relpath(file, self._root) for file in unlisted)]))

    def items(self, module: str) -> dict[str, Any]:
        """By node id. Raises Skipped, or what importing the file or a conftest above it raised."""
        os.chdir(self._folder)
        if module in self._files and module not in self._items:
            file = self._files[module]
            children = file.ihook.pytest_make_collect_report(collector=file).result  # plugins have seen its start
            items = [item for child in children for item in self._session.genitems(child) if self._is_chosen(item)]
            config = self._session.config
            config.hook.pytest_collection_modifyitems(session=self._session, config=config, items=items)
            self._items[module] = {item.nodeid: item for item in items}
            self._folder = Path.cwd()
        for path in (Path(module), *Path(module).parents):
            if str(path) in self._errors:
                raise self._errors[str(path)]
        return self._items.get(module, {})

    def _is_chosen(self, item: Any) -> bool:
        file, name = f"{item.fspath}{os.sep}", item.nodeid.partition("::")[2]
        tests = [test for path, test in self._chosen if file.startswith(path + os.sep)]
        return not tests or any(
            not test or name == test or name.startswith((f"{test}[", f"{test}::")) for test in tests
        )

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_put_off_file(self, collector: Any) -> Any:
        is_test_file = isinstance(collector, pytest.Module) and not isinstance(collector, pytest.Package)
        if not (self._is_listing and is_test_file):
            return None
        if type(collector).__name__ not in ("DoctestModule", "DoctestTextfile"):
            self._files.setdefault(self._name_of(collector), collector)
        return CollectReport(collector.nodeid, "passed", None, [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        outcome: Any = yield
        name = self._name_of(collector)
        if outcome.excinfo:  # pytest would end the whole session for it
            if isinstance(outcome.excinfo[1], (SystemExit, ConftestImportFailure, pytest.exit.Exception)):
                self._errors[name] = _cause(outcome.excinfo[1])
                outcome.force_result(CollectReport(collector.nodeid, "passed", None, []))
        elif not (report := outcome.get_result()).passed:
            self._errors[name] = _cause(report.call.excinfo.value)
            outcome.force_result(CollectReport(collector.nodeid, "passed", None, []))  # or `-x` would stop here

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += items

    def _name_of(self, collector: Any) -> str:
        return os.path.relpath(str(collector.fspath), self._root)


def _cause(error: BaseException) -> Exception:
    """pytest wraps what an import raised."""
    while isinstance(error, (ConftestImportFailure, pytest.Collector.CollectError)) and error.__cause__:
        error = error.__cause__
    return Skipped(error.msg) if isinstance(error, pytest.skip.Exception) else as_error(error)


def _usage_error(error: Exception) -> Exception:
    text = " ".join(map(str, error.args))
    if unknown := re.search("(unrecognized arguments|Unknown config option): .*", text):
        text = f"{unknown[0]}. {_REMEDY}"
    return pytest.UsageError(text.rpartition(": error: ")[2])
