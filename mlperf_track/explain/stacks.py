"""The call stacks of two commits as one tree, small enough to store with the explanation."""

import heapq
import importlib.util
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlperf_track.explain.ranking import Scale
from mlperf_track.measure.side import Side
from mlperf_track.model.explanations import Frame
from mlperf_track.project import Project
from mlperf_track.report.text import shorten

SAMPLING_SECONDS = 0.3  # for each side, and at least one call
SAMPLES_PER_CALL = 50
SHORTEST_INTERVAL, LONGEST_INTERVAL = 2e-5, 1e-3
MOST_FRAMES = 300
SMALLEST_SHARE = 0.002  # of either side's time
LONGEST_TEXT = 200  # characters of a name or a path
ROOT = "one operation"

Stacks = Sequence[Mapping[str, Any]]  # as the worker gives them


@dataclass(eq=False)
class _Node:
    """The lists have an entry for the base and for the head."""

    name: str
    file: str = ""
    shares: list[float] = field(default_factory=lambda: [0.0, 0.0])
    sources: list[tuple[str, int]] = field(default_factory=lambda: [("", 0), ("", 0)])  # a path here, and a line
    callees: dict[tuple[str, str], "_Node"] = field(default_factory=dict)


def sample_stacks(side: Side, call_seconds: float, cpu_time: bool, *, once: bool = False) -> Stacks:
    spec = importlib.util.find_spec("pyinstrument")
    assert spec is not None and spec.origin is not None
    interval = min(max(call_seconds / SAMPLES_PER_CALL, SHORTEST_INTERVAL), LONGEST_INTERVAL)
    sampler = str(Path(spec.origin).parent)
    stacks: Stacks = side.call(
        "stacks", sampler=sampler, interval=interval, seconds=0 if once else SAMPLING_SECONDS, cpu_time=cpu_time
    )
    return stacks


def merged_frames(
    project: Project, commits: Sequence[str], sides: Sequence[Side], stacks: Sequence[Stacks], scale: Scale
) -> tuple[Frame, ...]:
    """Each side's shares are scaled to its measured time, which the sampler's overhead is no part of."""
    root = _tree(stacks)
    if not all(root.shares):
        return ()
    nodes = list(_callers_first(root, _widest(root), 0))
    paths = [
        _tracked_paths(project, commit, side, {node.sources[index][0]: node.file for node, _ in nodes})
        for index, (commit, side) in enumerate(zip(commits, sides, strict=True))
    ]

    def frame(node: _Node, depth: int) -> Frame:
        before, after = (float(f"{node.shares[side] * scale.seconds[side] / scale.ops:.4g}") for side in (0, 1))
        (base_path, base_line), (head_path, head_line) = node.sources
        tracked = paths[0].get(base_path, ""), paths[1].get(head_path, "")
        name, file = shorten(node.name, LONGEST_TEXT), shorten(node.file, LONGEST_TEXT)
        return Frame(depth, name, file, (before, after), tracked, (base_line, head_line))

    return tuple(frame(node, depth) for node, depth in nodes)


def _tree(stacks: Sequence[Stacks]) -> _Node:
    root = _Node(ROOT)
    for side, own in enumerate(stacks):
        total = sum(stack["seconds"] for stack in own)
        for stack in own if total else ():
            node, share = root, stack["seconds"] / total
            node.shares[side] += share
            for name, file, path, line in stack["functions"]:
                node = node.callees.setdefault((name, file), _Node(name, file))
                node.shares[side] += share
                node.sources[side] = path, line
    return root


def _widest(root: _Node) -> set[_Node]:
    """By its share of either side, so that the faster side keeps its detail. The others count towards their callers."""
    kept: set[_Node] = set()
    waiting = [(0.0, 0, root)]
    while waiting and len(kept) < MOST_FRAMES:
        node = heapq.heappop(waiting)[2]
        kept.add(node)
        for callee in node.callees.values():
            if max(callee.shares) >= SMALLEST_SHARE:
                heapq.heappush(waiting, (-max(callee.shares), id(callee), callee))
    return kept


def _callers_first(node: _Node, kept: set[_Node], depth: int) -> Iterator[tuple[_Node, int]]:
    yield node, depth
    for callee in sorted(kept.intersection(node.callees.values()), key=lambda each: (each.name, each.file)):
        yield from _callers_first(callee, kept, depth + 1)


def _tracked_paths(project: Project, commit: str, side: Side, files: Mapping[str, str]) -> dict[str, str]:
    """For the files here that the commit holds, their paths in it. `files` gives each from its import root on."""
    if project.releases:
        modules = side.installation.expected
        found = {path: file for path, file in files.items() if file.partition("/")[0].removesuffix(".py") in modules}
    else:
        found = _by_content(project, commit, [path for path in files if path.isprintable() and Path(path).is_file()])
    return {path: tracked for path, tracked in found.items() if len(tracked) <= LONGEST_TEXT}


def _by_content(project: Project, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """A name alone could match another package's file, or another version of the suite's."""
    repository, paths = project.repository, list(paths)
    hashes = repository.git("hash-object", "--no-filters", "--stdin-paths", stdin="".join(f"{p}\n" for p in paths))
    tracked = {(entry.hash, Path(name).name): name for name, entry in repository.files(commit).items()}
    keys = ((blob, Path(path).name) for blob, path in zip(hashes.split(), paths, strict=True))
    return {path: tracked[key] for path, key in zip(paths, keys, strict=True) if key in tracked}
