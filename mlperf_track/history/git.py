"""Questions about a git history. Nothing here writes to the repository."""

import contextlib
import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mlperf_track.history.command import GitError, alternate_objects, run_git
from mlperf_track.history.snapshot import commit_working_tree
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.errors import TrackError

log = logging.getLogger(__name__)

_LOG = ("log", "-z", "--no-show-signature", "--encoding=UTF-8", "--decorate=short", "--decorate-refs=refs/tags/")
_FORMAT = "--format=%H%n%at%n%an%n%D%n%s"
_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_RANGE_TERM = re.compile(r"(\^?)(.*?)(?:(\.\.\.?)(.*)|(\^!|\^@|\^-\d*))?")


class TreeEntry(NamedTuple):
    mode: str
    hash: str


class Repository:
    def __init__(self, path: Path, cache: Path, branch: str | None = None, outputs: Sequence[Path] = ()) -> None:
        """`cache` takes the objects of snapshots, which leave out the folders in `outputs`."""
        self.path = path
        self._own_objects = cache / "objects"
        self._branch = branch
        self._outputs = outputs
        self._seen: set[str] = set()  # full hashes that need no second look-up
        try:
            folders = self.git("rev-parse", "--absolute-git-dir", "--git-common-dir").splitlines()
        except GitError as error:
            raise TrackError(f"cannot open the repository {path}: {error}") from None
        self._git_dir, self._common_dir = (path / folder for folder in folders)

    def git(self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, exact: bool = False) -> str:
        snapshots = alternate_objects(self._own_objects) if self._own_objects.is_dir() else {}
        return run_git(self.path, *arguments, stdin=stdin, env={**snapshots, **(env or {})}, exact=exact)

    def git_path(self, name: str) -> Path:
        """For what linked worktrees share."""
        return self._common_dir / name

    @property
    def object_folders(self) -> list[Path]:
        return [folder for folder in (self.git_path("objects"), self._own_objects) if folder.is_dir()]

    @cached_property
    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def resolve(self, ref: str) -> Commit:
        return self._log("--no-walk", revisions=[self._hash_of(ref)])[0]

    def commits(self, range: str | None = None) -> list[Commit]:
        """Along first parents, oldest first. Without a range, the configured branch."""
        return self._log("--first-parent", "--reverse", revisions=self._range_terms(range))

    def hashes(self, range: str | None = None) -> list[str]:
        """Those of `commits`, at a fraction of the cost."""
        return self.git("rev-list", "--first-parent", "--reverse", *self._range_terms(range), "--").split()

    def lookup(self, hashes: Iterable[str]) -> dict[str, Commit]:
        """By the hashes as given. Those that the repository lacks are left out."""
        names = [name for name in set(hashes) if _HASH.fullmatch(name)]
        full = {name: found for name, found in zip(names, self._find(names), strict=True) if found}
        commits = {commit.hash: commit for commit in self._log("--no-walk", revisions=list(full.values()))}
        return {name: commits[found] for name, found in full.items()}

    def parents(self, commit_hash: str) -> list[str]:
        return self.git("rev-parse", f"{self._hash_of(commit_hash)}^@").split()

    def merge_base(self, first: str, second: str) -> str:
        hashes = self._hash_of(first), self._hash_of(second)
        try:
            return self.git("merge-base", *hashes)
        except GitError:
            raise TrackError(f"{first} and {second} have no common ancestor{self._shallow_hint}") from None

    def changed_files(self, first: str, second: str) -> list[str]:
        hashes = self._hash_of(first), self._hash_of(second)
        return self.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *hashes).split("\0")[:-1]

    def files(self, commit_hash: str) -> dict[str, TreeEntry]:
        files = {}
        for line in self.git("ls-tree", "-r", "-z", "--full-tree", self._hash_of(commit_hash)).split("\0")[:-1]:
            details, _, path = line.partition("\t")
            mode, _, object_hash = details.split()
            files[path] = TreeEntry(mode, object_hash)
        return files

    def tree(self, commit_hash: str) -> str:
        """Equal for commits that hold the same files."""
        return self.git("rev-parse", f"{self._hash_of(commit_hash)}^{{tree}}")

    def content(self, entry: TreeEntry) -> bytes:
        return self.git("cat-file", "blob", entry.hash, exact=True).encode(errors="surrogateescape")

    @cached_property
    def mainline(self) -> dict[str, int]:
        """The position of each commit along the configured branch's first parents."""
        return {name: position for position, name in enumerate(self.hashes(None))}

    def order(self, hashes: Collection[str]) -> list[str]:
        """Full hashes, ancestors first. A commit off the branch follows the last commit that it shares with it."""
        mainline = self.mainline
        if all(name in mainline for name in hashes):
            return sorted(hashes, key=mainline.__getitem__)
        tips = "".join(f"{name}\n" for name in sorted(hashes))
        graph = self.git("rev-list", "--parents", "--topo-order", "--reverse", "--stdin", stdin=tips)
        places: dict[str, tuple[int, int]] = {}
        for rank, line in enumerate(graph.splitlines()):
            name, *parents = line.split()
            places[name] = (mainline.get(name, max((places[parent][0] for parent in parents), default=-1)), rank)
        return sorted(hashes, key=places.__getitem__)

    def snapshot(self) -> Commit:
        """The working tree, with untracked files that aren't ignored, as a child of HEAD."""
        if self.git("rev-parse", "--is-bare-repository") == "true":
            raise TrackError(f"{self.path} has no working tree, so there are no uncommitted changes to measure")
        self._own_objects.mkdir(parents=True, exist_ok=True)
        (self._own_objects.parent / ".gitignore").write_text("*\n")
        objects = {"GIT_OBJECT_DIRECTORY": str(self._own_objects), **alternate_objects(self.git_path("objects"))}
        head = self.resolve("HEAD")
        return self.resolve(commit_working_tree(self.path, self._git_dir / "index", head, objects, self._outputs))

    @cached_property
    def _tip(self) -> str:
        if self._branch:
            with contextlib.suppress(TrackError):
                return self._hash_of(self._branch)
            log.warning("The configured branch %r is not in %s: using HEAD.", self._branch, self.path)
        return self._hash_of("HEAD")

    @property
    def _shallow_hint(self) -> str:
        return " (the clone is shallow: run `git fetch --unshallow`)" if self.is_shallow else ""

    def _spellings(self, ref: str) -> list[str]:
        return [ref, f"origin/{ref}"]  # a CI checkout has no local branch but its own

    def _unknown(self, ref: str) -> str:
        return f"{ref!r} is not a commit, branch or tag in {self.path}{self._shallow_hint}"

    def _hash_of(self, ref: str) -> str:
        if ref in self._seen:
            return ref
        if ref and ref.isprintable():
            with contextlib.suppress(GitError):
                for found in filter(None, self._find(self._spellings(ref))):
                    self._seen.add(found)
                    return found
        raise TrackError(self._unknown(ref))

    def _find(self, names: Sequence[str]) -> list[str | None]:
        """Names go in on stdin, where none can be taken for an option."""
        answers = self.git("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{n}^{{commit}}\n" for n in names))
        return [answer if _HASH.fullmatch(answer) else None for answer in answers.splitlines()]

    def _range_terms(self, range: str | None) -> list[str]:
        return [self._range_term(term) for term in (range or "").split()] or [self._tip]

    def _range_term(self, term: str) -> str:
        match = _RANGE_TERM.fullmatch(term)
        assert match is not None  # every part is optional
        negation, start, dots, end, suffix = match.groups("")
        if dots:
            return f"{negation}{self._hash_of(start or 'HEAD')}{dots}{self._hash_of(end or 'HEAD')}"
        return f"{negation}{self._hash_of(start)}{suffix}"

    def _log(self, *options: str, revisions: Sequence[str]) -> list[Commit]:
        if not revisions:
            return []
        output = self.git(*_LOG, _FORMAT, *options, "--stdin", "--", stdin="".join(f"{line}\n" for line in revisions))
        return [_parse_commit(record) for record in output.split("\0") if record]


def _parse_commit(record: str) -> Commit:
    name, date, author, refs, subject = record.encode(errors="replace").decode().split("\n", 4)
    tags = sorted(ref.removeprefix("tag: ") for ref in refs.split(", ") if ref.startswith("tag: "))
    return Commit(name, int(date or 0), subject, author, tuple(tags))
