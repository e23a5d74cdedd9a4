"""Input that several cases share, such as the result of asv's `setup_cache`."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mlperf_track.model.benchmarks import Case


@dataclass
class SharedInput:
    folder: Path
    error: Exception | None = None
    used_by: set[Case] = field(default_factory=set)

    @cached_property
    def digest(self) -> str:
        """Ask before a case has run in the folder."""
        digest = hashlib.sha256()
        for file in sorted(path for path in self.folder.rglob("*") if path.is_file()):
            with file.open("rb") as content:
                digest.update(bytes(file.relative_to(self.folder)) + hashlib.file_digest(content, "sha256").digest())
        return digest.hexdigest()
