"""Copy-on-write views of folders, on Linux. Only this process and its children see them, and they end with those."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
import tempfile
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000  # for unshare
_RECURSIVE_SLAVE = 0x4000 | 0x80000  # for mount: no mount of ours reaches the rest of the system


def view_of(folder: Path, scratch: Path) -> Path | None:
    """None where the system doesn't allow one, as in most containers."""
    if sys.platform != "linux" or folder in scratch.parents or _has_mount_within(folder) or not _has_own_mounts():
        return None
    place = Path(tempfile.mkdtemp(dir=scratch))
    view, written, work = place / "view", place / "written", place / "work"
    for each in (view, written, work):
        each.mkdir()
    layers = {"lowerdir": folder, "upperdir": written, "workdir": work}
    options = ",".join(name + "=" + re.sub(r"[\\,:]", r"\\\g<0>", str(path)) for name, path in layers.items())
    options += ",userxattr" if os.geteuid() else ""
    # Unless it is volatile, the first write to a file waits for the disk. Linux knows that option from 5.10 on.
    is_mounted = any(_mount(b"overlay", view, 0, os.fsencode(options + more)) for more in (",volatile", ""))
    for each in (work / "work", work / "work/incompat", work / "work/incompat/volatile"):
        if each.exists():
            each.chmod(0o700)  # else the tracker couldn't remove it
    return view if is_mounted else None


def _has_mount_within(folder: Path) -> bool:
    """A view would show it as empty."""
    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    places = (re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), line.split()[1]) for line in lines)
    return any(place.startswith(os.fsencode(folder) + b"/") for place in places)


@functools.lru_cache(maxsize=None)
def _has_own_mounts() -> bool:
    """Tried in a child first: a process that gets only halfway has lost its user for good."""
    if not (child := os.fork()):
        os._exit(0 if _take_own_mounts() else 1)
    return os.waitpid(child, 0)[1] == 0 and _take_own_mounts()


def _take_own_mounts() -> bool:
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0)):
        return False
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    try:
        for name, text in maps.items() if user else ():
            Path("/proc/self", name).write_text(text)
    except OSError:
        return False
    return _mount(b"none", Path("/"), _RECURSIVE_SLAVE, None)


def _mount(kind: bytes, place: Path, flags: int, options: bytes | None) -> bool:
    return not ctypes.CDLL(None).mount(kind, os.fsencode(place), kind, ctypes.c_ulong(flags), options)
