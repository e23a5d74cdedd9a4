"""The git objects that a worker lacks."""

import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from mlperf_track.history.command import alternate_objects
from mlperf_track.history.git import Repository
from mlperf_track.store.files import MEGABYTE

PIECE_BYTES = 32 * MEGABYTE  # a large history must not fill the scheduler's memory on its way


@dataclass(frozen=True)
class Piece:
    name: str  # of a pack or its index
    offset: int
    content: bytes
    is_last: bool


def missing_objects(repository: Repository, wanted: Collection[str], present: Collection[str]) -> Iterator[Piece]:
    """All that `wanted` leads to and `present` doesn't. Builds count commits since a tag, so ancestors are needed."""
    check = repository.git("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{name}\n" for name in present))
    known = set(present) & set(check.splitlines())
    revisions = "".join(f"{name}\n" for name in (*wanted, *(f"^{name}" for name in known)))
    with tempfile.TemporaryDirectory() as scratch:
        # Git's temporary files must stay out of the user's repository.
        elsewhere = {"GIT_OBJECT_DIRECTORY": scratch, **alternate_objects(*repository.object_folders)}
        options = "--quiet", "--revs", "--non-empty", "--delta-base-offset"
        # Some versions of git would pack a replaced commit under the original's name, if the setting is on.
        repository.git(
            "-c",
            "core.useReplaceRefs=false",
            "pack-objects",
            *options,
            f"{scratch}/pack",
            stdin=revisions,
            env=elsewhere,
        )
        # Git uses a pack as soon as its index is there.
        for path in (*Path(scratch).glob("*.pack"), *Path(scratch).glob("*.idx")):
            size = path.stat().st_size
            with path.open("rb") as file:
                for offset in range(0, size, PIECE_BYTES):
                    yield Piece(path.name, offset, file.read(PIECE_BYTES), offset + PIECE_BYTES >= size)


class ObjectStore:
    """A worker's objects of one history. It remembers the tips whose ancestors it has in full."""

    def __init__(self, folder: Path) -> None:
        self._packs = folder / "objects" / "pack"
        self._tips = folder / "tips"

    def tips(self) -> frozenset[str]:
        return frozenset(self._tips.read_text().split() if self._tips.exists() else ())

    def add_piece(self, piece: Piece, sender: str) -> None:
        self._packs.mkdir(parents=True, exist_ok=True)
        partial = self._packs / f"tmp_{sender}"
        with partial.open("ab" if piece.offset else "wb") as file:
            file.write(piece.content)
        if piece.is_last:
            partial.replace(self._packs / piece.name)

    def add_tips(self, tips: Collection[str]) -> None:
        with self._tips.open("a") as file:
            file.write("".join(f"{tip}\n" for tip in tips))
