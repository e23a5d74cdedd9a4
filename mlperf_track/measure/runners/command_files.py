"""What a command takes from the working tree: the files that it names and the commit lacks, and untracked data."""

import contextlib
import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from mlperf_track.measure.runners.working_tree import Layout, WorkingTree, normal
from mlperf_track.measure.worker.private_tree import CODE_SUFFIXES
from mlperf_track.model.errors import TrackError

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side

_WORD = re.compile(r"""[^\s"'`=;&|<>(),]+""")


def named_paths(command: str, tree: WorkingTree) -> list[Path]:
    """The working tree's files and folders, also within quotes, after `cd`, in `--option=FILE` and as `-m MODULE`."""
    readings = [_WORD.findall(command)]
    with contextlib.suppress(ValueError):  # the shell will say what is wrong
        readings.append([word.rpartition("=")[2] for word in shlex.split(command)])  # for names with spaces
    named: set[Path] = set()
    for words in readings:
        folder = tree.start_in
        for previous, word in zip(["", *words], words, strict=False):
            path = normal(folder / word.partition("::")[0])
            module = folder / (word.replace(".", "/") + ".py")
            named.update([path, module] if previous == "-m" else [path])
            folder = path if previous == "cd" else folder
    found = sorted(path for path in named if tree.root in path.parents and os.path.exists(path))  # noqa: PTH110
    for path in found:
        if any((folder / "pyvenv.cfg").is_file() for folder in path.parents if tree.root in folder.parents):
            raise TrackError(
                f"the command names {path.relative_to(tree.root)}, which is in an environment of your own: "
                "leave that out, as the measured environment comes first on PATH"
            )
    return found


def is_program(path: Path) -> bool:
    return path.is_file() and (path.name.endswith((*CODE_SUFFIXES, ".sh")) or os.access(path, os.X_OK))


def command_layout(side: "Side", tree: WorkingTree, named: list[Path], checkout: Path) -> Layout:
    layout = tree.layout(side)
    # Beside another repository's checkout, the user's folder stands for its root.
    source = tree.root if tree.is_measured else tree.start_in
    layout.folders.append(str(checkout / tree.start_in.relative_to(source)))
    paths = [path.relative_to(source) for path in named if path.is_relative_to(source)]
    lacking = [path for path in paths if not os.path.lexists(checkout / path)]
    # Copied, since Python would follow a link and import what lies beside its target.
    layout.copies = {str(checkout / path): str(source / path) for path in lacking if is_program(source / path)}
    layout.add_data(source, checkout, [*map(str, lacking), *(tree.untracked if tree.is_measured else ["."])])
    return layout


def in_checkout(command: str, tree: WorkingTree, checkout: Path) -> str:
    """An absolute path into the working tree would run that tree's code at every commit."""
    root = re.compile(rf"""(?<![\w./-]){re.escape(str(tree.root))}(?=[/\s"':;]|$)""")
    return root.sub(lambda _: str(checkout), command) if tree.is_measured else command
