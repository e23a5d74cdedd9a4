"""What a script finds around it: the commit's code, and the working tree's data, in a private copy of its folders."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mlperf_track.measure.runners.script_statements import imported_modules
from mlperf_track.measure.runners.working_tree import Layout, WorkingTree, normal
from mlperf_track.measure.worker.private_tree import CODE_SUFFIXES

if TYPE_CHECKING:
    from mlperf_track.measure.side import Side

Helpers = dict[str, list[Path]]

_UPWARD_PATH = re.compile(r"""["']((?:\.\./)+[^/"'\n{}]{1,255})""")
MOST_HELPER_FILES = 100  # in one package. More is a library


def private_place(side: "Side", path: Path) -> Path:
    return side.scratch.temporary / "tree" / path.relative_to(path.anchor)


def helper_files(script: Path, source: str, tree: WorkingTree) -> Helpers:
    """By module: the files beside the script that it imports, itself or through each other."""
    found: Helpers = {}
    pending = imported_modules(source)
    while pending:
        name = pending.pop()
        package, module = script.parent / name, script.parent / f"{name}.py"
        found[name] = [module] if module.is_file() else sorted(package.rglob("*.py"))
        is_tracked_code = script.parent in (tree.root, tree.root / "src") and not tree.tracked.isdisjoint(found[name])
        if is_tracked_code or len(found[name]) > MOST_HELPER_FILES:
            found[name] = []
        for file in found[name]:
            with contextlib.suppress(SyntaxError, ValueError, OSError):  # importing it will say so
                pending |= imported_modules(file.read_bytes()) - found.keys()
    return {name: files for name, files in found.items() if files}


def script_layout(side: "Side", tree: WorkingTree, script: Path, source: str, helpers: Helpers) -> Layout:
    installation, layout = side.installation, tree.layout(side)
    checkout = installation.checkout if tree.is_measured else None
    layout.folders.append(str(private_place(side, tree.start_in)))
    for path in _commit_files(side, checkout) if checkout else ():
        layout.links[str(private_place(side, tree.root / path))] = f"{checkout}/{path}"
    for name, files in helpers.items():
        places = {str(private_place(side, file)): str(file) for file in files}
        is_the_commits = name in installation.expected or not layout.links.keys().isdisjoint(places)
        # In a library, a tracked module outside its packages serves the benchmarks. Elsewhere it is what they measure.
        if not is_the_commits and (not installation.from_checkout or tree.tracked.isdisjoint(files)):
            layout.copies.update(places)
    folders = [tree.root] if script.is_relative_to(tree.root) else [tree.root, script.parent]
    for folder in folders:
        layout.folders.append(str(private_place(side, folder)))
        layout.add_data(folder, private_place(side, folder), ["."])
    for path in {normal(tree.start_in / text) for text in _UPWARD_PATH.findall(source)}:
        if not path.is_relative_to(tree.root):  # such as "../data", beside the repository
            layout.add_data(path.parent, private_place(side, path.parent), [path.name])
    if checkout and installation.from_checkout:  # for code that resolves its own path to find them
        layout.add_data(tree.root, checkout, tree.untracked)
    return layout


def _commit_files(side: "Side", checkout: Path) -> Iterator[Path]:
    """Its code, with the data in its packages, but nothing that would hide what is installed."""
    installed = set() if side.installation.from_checkout else set(side.installation.expected)
    packages: set[Path] = set()
    for name, folders, files in os.walk(checkout):
        folder = Path(name)
        folders[:] = [each for each in folders if each not in installed and not each.startswith(".")]
        if folder != checkout and ("__init__.py" in files or folder.parent in packages):
            packages.add(folder)
        for file in files:
            if (folder in packages or file.endswith(CODE_SUFFIXES)) and file.partition(".")[0] not in installed:
                yield (folder / file).relative_to(checkout)
