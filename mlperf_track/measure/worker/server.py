"""Answer the tracker's requests: a JSON line each, naming a method of `Worker` or, while one is open, of `OpenCase`."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any, Callable

from . import failures, forking, garbage
from .case import PreparedCase, RunnerModule, Skipped
from .open_case import OpenCase, python_version


class Channel:
    def __init__(self, request_fd: int, reply_fd: int) -> None:
        for descriptor in (request_fd, reply_fd):
            os.set_inheritable(descriptor, False)
        self._requests = os.fdopen(request_fd)
        self._replies = os.fdopen(reply_fd, "w")

    def receive(self) -> tuple[str, dict[str, Any]]:
        """The method is empty once the tracker has finished with this process."""
        line = self._requests.readline()
        request: dict[str, Any] = json.loads(line) if line else {"method": "", "arguments": {}}
        return request["method"], request["arguments"]

    def answer(self, work: Callable[[], Any]) -> None:
        try:
            result = work()
            forking.check_process()
            reply = json.dumps({"result": result}, default=float)
        except Skipped as skip:
            reply = json.dumps({"skipped": str(skip)})
        except Exception as error:
            reply = json.dumps(failures.reply_for(error))
        except BaseException:
            forking.end_if_forked()
            raise
        forking.end_if_forked(1)
        for stream in (sys.stdout, sys.stderr):  # the tracker reads what was printed when the reply arrives
            with contextlib.suppress(Exception):
                stream.flush()
        self._replies.write(reply + "\n")
        self._replies.flush()


class Worker:
    def __init__(self, channel: Channel, lifeline: int) -> None:
        self._channel = channel
        self._lifeline = lifeline

    def serve(self) -> None:
        while True:
            method, arguments = self._channel.receive()
            if not method:
                return
            if method == "open":
                self._open(**arguments)
            else:
                self._channel.answer(lambda: getattr(self, method)(**arguments))  # noqa: B023 (called at once)

    def python(self) -> str:
        return python_version()

    def ask_runner(self, runner: str, function: str, folder: str, arguments: dict[str, Any]) -> Any:
        os.chdir(folder)
        return getattr(_runner(runner), function)(**arguments)

    def ask_tracer(self, function: str, arguments: dict[str, Any]) -> Any:
        from .tracing import requests

        return getattr(requests, function)(**arguments)

    def preload(self, runner: str, suite: dict[str, Any], case: dict[str, Any], folder: str) -> str:
        """Returns why the cases can't be forked from this process; empty if they can."""
        os.chdir(folder)
        before = set(Path().iterdir())
        with garbage.one_full_collection():
            _runner(runner).preload(suite, case)
        if set(Path().iterdir()) != before:
            return "importing wrote to the working folder, which each case gets anew"
        return forking.obstacle()

    def _open(
        self, runner: str, suite: dict[str, Any], case: dict[str, Any], folder: str, fork: bool, is_timing: bool
    ) -> None:
        """The one answer given here is to `close`, or to `open` itself if the case never got ready."""

        setting_up = contextlib.ExitStack()

        def serve_case(prepared: PreparedCase) -> None:
            setting_up.close()
            self._serve_case(prepared)

        def run_case() -> None:
            os.chdir(folder)
            with setting_up:
                if is_timing:  # else garbage may count towards the value
                    setting_up.enter_context(garbage.one_full_collection())
                _runner(runner).run_case(suite, case, serve_case)

        if fork:
            forking.run_forked(lambda: self._channel.answer(run_case), self._lifeline)
        else:
            self._channel.answer(run_case)

    def _serve_case(self, prepared: PreparedCase) -> None:
        self._channel.answer(lambda: None)
        with OpenCase(prepared) as case:
            while True:
                method, arguments = self._channel.receive()
                if method in ("close", ""):
                    return
                self._channel.answer(lambda: getattr(case, method)(**arguments))  # noqa: B023 (called at once)


def _runner(name: str) -> RunnerModule:
    module: Any = importlib.import_module(f"{__package__}.runners.{name}")
    return module  # type: ignore[no-any-return]


def serve(request_fd: int, reply_fd: int, lifeline: int) -> None:
    with contextlib.suppress(BrokenPipeError):  # the tracker has gone
        Worker(Channel(request_fd, reply_fd), lifeline).serve()
