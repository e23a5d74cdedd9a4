"""Reports in a terminal."""

import io
import shutil

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from mlperf_track.report.text import one_line

PIPE_WIDTH = 300  # so that a long name stays in one piece, for grep and for copying


def terminal_line(text: str, indent: int = 0, style: str = "") -> RenderableType:
    return Padding(Text(one_line(text), style, overflow="fold"), (0, 0, 0, indent), expand=False)


def to_terminal(*parts: RenderableType) -> str:
    """With ANSI colour, which `click.echo` strips for a file. Strings are never read as rich's markup."""
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        width=max(shutil.get_terminal_size((PIPE_WIDTH, 24)).columns, 40),
        force_terminal=True,
        color_system="standard",
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        console.print(part)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
