"""Read a lock file as the lines of a requirements file, for one version of Python on this machine."""

import logging
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlperf_track.blame import lock_formats
from mlperf_track.measure.envs.distributions import marker_values
from mlperf_track.measure.envs.requirements import is_option, name_of
from mlperf_track.model.errors import TrackError
from mlperf_track.store.files import MEGABYTE, DamagedFileError, read_text

log = logging.getLogger(__name__)

LARGEST_LOCK_FILE = 32 * MEGABYTE
_TOML = re.compile(r"""(?m)^[ \t]*(\[\[?[\w. "-]+\]|["']?(lock-version|version)["']?\s*=\s*["'\d])""")
_OTHER_FORMATS = {
    r"\A\s*\{": "JSON: for a Pipfile.lock, give the output of `pipenv requirements`",
    r"(?m)^Package +Version": "the output of `pip list`: give that of `pip freeze`",
    r"(?m)^(dependencies:|@EXPLICIT|# packages in environment)": "conda's: give `pip list --format=freeze`",
}


def read_lock_file(path: Path, python: str, read_requirements: Callable[[Path], list[str]]) -> list[str]:
    """The format is told from the content, as users rename these files. Raises TrackError."""
    if not path.is_file():
        raise TrackError(f"there is no lock file {path}")
    text = read_text(path, LARGEST_LOCK_FILE)
    if _TOML.search(text):
        lines = _from_toml(path, text, python)
    elif other := next((name for sign, name in _OTHER_FORMATS.items() if re.search(sign, text)), None):
        raise DamagedFileError(path, f"it is {other}")
    else:
        try:
            lines = _without_missing_files(path, read_requirements(path))
        except TrackError as error:
            raise DamagedFileError(path, error) from None
    if all(map(is_option, lines)):
        raise TrackError(f"{path} lists no package")
    return lines


def _from_toml(path: Path, text: str, python: str) -> list[str]:
    try:
        return lock_formats.locked_lines(tomllib.loads(text), marker_values(python), path.absolute().parent)
    except RecursionError:
        raise DamagedFileError(path, "it is nested too deeply") from None
    except ValueError as error:
        raise DamagedFileError(path, error) from None


def _without_missing_files(path: Path, lines: Sequence[str]) -> list[str]:
    """`pip freeze` writes where a package was built, which under conda is a folder on someone else's machine."""
    local = (line for line in lines if line.startswith("file:"))
    missing = [line for line in local if not Path(url2pathname(urlsplit(line.partition("[")[0]).path)).exists()]
    if missing:
        remedy = "`pip list --format=freeze` gives their versions"
        log.warning("%s names %d local files that aren't here, and are left out: %s", path, len(missing), remedy)
        log.debug("%s", "\n".join(map(name_of, missing)))
    return [line for line in lines if line not in missing]
