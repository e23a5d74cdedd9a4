"""What the commands on the pages need to select this project and its cases, in a reader's own clone."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from mlperf_track.model.sizes import SIZES
from mlperf_track.project import Project
from mlperf_track.report.site.listing import Entries
from mlperf_track.report.site.records import Record

_CREDENTIALS = re.compile(r"(https?://)[^/@\s]+@", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(\w*(?:TOKEN|SECRET|PASSWORD|_KEY))=.*", re.ASCII | re.DOTALL)


def command_options(project: Project, entries: Entries, names: Iterable[str]) -> Record:
    """A benchmark's options choose its runner. They are None if no command can measure it."""
    options = {name: _runner_options(project, entries, name) for name in names}
    usual = next((text for text, _ in Counter(options.values()).most_common() if text is not None), None)
    return {
        "projectOptions": _project_options(project),
        "runnerOptions": usual,
        "otherRunnerOptions": [(name, text) for name, text in options.items() if text != usual],
        # A command that names a case must also name a size that holds it.
        "sizeWithAllCases": SIZES[-1] if any("smallest_size" in entry for entry in entries.values()) else None,
    }


def without_tokens(text: str) -> str:
    """CI jobs often put a token in a repository's address, and the site is public. An SSH address needs its user."""
    return _CREDENTIALS.sub(r"\1", text)


def _runner_options(project: Project, entries: Entries, name: str) -> str | None:
    config, entry = project.config, entries.get(name, {})
    if config.asv.get("environment_type") == "existing" or (entries and name not in entries):
        return None
    if words := entry.get("options"):
        return _shell_words(map(str, words))
    only_imported = entry.get("imported") and config.settings.runner == "asv"
    return "" if config.can_measure and not only_imported else None


def _project_options(project: Project) -> str:
    """The config's path counts from the working directory."""
    words = list(project.cli_args)
    if words[:1] == ["--config"] and (config := Path(words[1])).is_relative_to(Path.cwd()):
        relative = str(config.relative_to(Path.cwd()))
        words[:2] = [] if relative == "asv.conf.json" else ["--config", relative]
    return _shell_words(words)


def _shell_words(words: Iterable[str]) -> str:
    def quoted(word: str) -> str:
        secret = _SECRET_VARIABLE.fullmatch(word)
        return f'{secret[1]}="${secret[1]}"' if secret else shlex.quote(without_tokens(word))

    return " ".join(map(quoted, words))
