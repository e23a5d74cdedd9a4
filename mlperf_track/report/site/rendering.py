"""The templates, scripts and styles that ship with the package."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from mlperf_track.report.site.folder import SIGNATURE
from mlperf_track.report.text import one_line

_HERE = Path(__file__).parent
_VENDOR = _HERE / "vendor"
_UPLOT = _VENDOR / "uplot"


def xml_text(text: str) -> str:
    """Without the characters that XML allows in no form."""
    return one_line(text).replace("\ufffe", "").replace("\uffff", "")


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: xml_text(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Inside a script element only "<" can start markup, and JSON can spell it another way.
_templates.filters["script_data"] = lambda text: Markup(text.replace("<", "\\u003c"))


def render(template: str, **values: object) -> bytes:
    return _templates.get_template(template).render(signature=SIGNATURE, **values).encode()


def script() -> bytes:
    """All the scripts as one, since file:// allows no modules. They share one scope, and `main.js` starts them."""
    files = sorted((_HERE / "scripts").glob("*.js"), key=lambda path: (path.name == "main.js", path.name))
    return b'"use strict";\n' + b"\n".join(path.read_bytes() for path in files)


def chart_library() -> bytes:
    return _with_licence(_UPLOT / "uPlot.iife.min.js")


def flame_library() -> bytes:
    """d3-flame-graph holds the other parts of d3 that it needs, which share d3-selection's licence."""
    files = (_VENDOR / "d3-selection/d3-selection.min.js", _VENDOR / "d3-flame-graph/d3-flamegraph.min.js")
    return b"\n".join(map(_with_licence, files))


def _with_licence(library: Path) -> bytes:
    return b"/*\n%b*/\n%b" % (library.with_name("LICENSE").read_bytes(), library.read_bytes())


def style_sheet() -> bytes:
    return b"\n".join(
        path.read_bytes() for path in [_UPLOT / "uPlot.min.css", *sorted((_HERE / "styles").glob("*.css"))]
    )
