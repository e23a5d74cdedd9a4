"""Read numbers from what a command printed."""

import math
import re
from pathlib import Path

from mlperf_track.measure.process import OUTPUT_TAIL_BYTES, CaseFailed
from mlperf_track.model.failure_text import with_output
from mlperf_track.store.result_file import MAX_MAGNITUDE

MOST_OUTPUT = 2**26  # bytes, from the end

_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()]?[0-~])")
_SEPARATOR = r"[,_' \u00a0\u202f]"
_NUMBER = re.compile(rf"[-+]?(?=\.?\d)([1-9]\d{{0,2}}({_SEPARATOR}\d{{3}})+|\d*)(\.\d*)?([eE][-+]?\d+)?")


def read_output(path: Path) -> str:
    """Without colours. Each state of a progress bar is a line."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - MOST_OUTPUT))
        text = file.read().decode(errors="replace")
    return re.sub(r"\r\n?", "\n", _TERMINAL_CODE.sub("", text))


def with_end(error: str, output: str) -> str:
    return with_output(error, output[-OUTPUT_TAIL_BYTES:])


def metric_value(pattern: str, output: str) -> float:
    """The first group of the last match. Raises CaseFailed."""
    found = None
    for match in re.finditer(pattern, output, re.MULTILINE):
        found = match[1] if match[1] is not None else found
    if found is None:
        raise CaseFailed(with_end(f"nothing in the output matches the metric '{pattern}'", output))
    text = found.strip().rstrip(",.").replace("\N{MINUS SIGN}", "-")  # `[\d,.]+` takes a sentence's punctuation too
    value = float(re.sub(_SEPARATOR, "", text)) if _NUMBER.fullmatch(text) else math.nan
    if not abs(value) <= MAX_MAGNITUDE:
        raise CaseFailed(
            with_end(f"the metric '{pattern}' found {found!r:.80}, which is no number like 12,345.6", output)
        )
    return value
