"""Be told of each start of Python code: by sys.monitoring, or by sys.settrace before Python 3.12."""

from __future__ import annotations

import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable

OnStart = Callable[[FrameType], bool]  # returns whether it has heard enough of this code

_TOOL = 4  # one of the two ids that Python leaves unassigned
_monitoring: Any = getattr(sys, "monitoring", None)


class Monitoring:
    sees_native_threads = True
    is_intact = True

    def __init__(self, on_start: OnStart) -> None:
        def started(*_: object) -> object:
            return _monitoring.DISABLE if on_start(sys._getframe(1)) else None

        events = _monitoring.events
        if _monitoring.get_tool(_TOOL) is None:
            _monitoring.use_tool_id(_TOOL, "mlperf-track")
        for event in (events.PY_START, events.PY_RESUME):
            _monitoring.register_callback(_TOOL, event, started)
        _monitoring.set_events(_TOOL, events.PY_START | events.PY_RESUME)

    def restart(self) -> None:
        _monitoring.restart_events()

    def stop(self) -> None:
        _monitoring.set_events(_TOOL, 0)


class Tracing:
    sees_native_threads = False

    def __init__(self, on_start: OnStart) -> None:
        heard: dict[int, CodeType] = {}  # holds the code, so that no other takes its id

        def started(frame: FrameType, event: str, argument: object) -> None:
            code = frame.f_code
            if id(code) not in heard and on_start(frame):
                heard[id(code)] = code

        self._heard = heard
        self._started = started
        threading.settrace(started)
        sys.settrace(started)

    @property
    def is_intact(self) -> bool:
        """Python drops a hook that raises, as it does at the limit of recursion."""
        return sys.gettrace() is self._started and threading._trace_hook is self._started  # type: ignore[attr-defined]

    def restart(self) -> None:
        self._heard.clear()

    def stop(self) -> None:
        if self.is_intact:
            threading.settrace(None)
            sys.settrace(None)


def start(on_start: OnStart) -> Monitoring | Tracing:
    return Monitoring(on_start) if _monitoring else Tracing(on_start)
