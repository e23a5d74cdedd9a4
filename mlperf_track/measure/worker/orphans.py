"""Keep every process that a case starts among the worker's descendants, where the tracker can find and end it."""

import ctypes
import sys

_PR_SET_CHILD_SUBREAPER = 36


def adopt() -> None:
    """A daemon then becomes this process's child, not init's."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
