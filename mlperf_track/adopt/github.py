"""Write the two GitHub workflows."""

import json
import logging
import os
import re
import sys
from pathlib import Path

import jinja2

from mlperf_track.adopt import existing_files
from mlperf_track.adopt.origin import installed_from, source_warning
from mlperf_track.adopt.scaffold import Changes
from mlperf_track.history.mirror import enclosing_clone
from mlperf_track.model.addresses import is_url
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config

log = logging.getLogger(__name__)

WORKFLOWS = ("mlperf-track-compare.yml", "mlperf-track-walk.yml")


def write_workflows(config: Config, source: str | None, changes: Changes, *, issues: bool = False) -> None:
    assert config.path is not None
    root = existing_files.repository_root(config.folder) or config.folder
    # A config that names its own repository by URL would clone that, without the pull request's commits.
    by_url = config.repo is not None and is_url(config.repo) and enclosing_clone(config.folder, config.repo) is not None
    values = {
        "tracker": installed_from(root) if source is None else source,
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "config": _inside(root, config.path),
        "results": _inside(root, config.results_dir),
        "site": _inside(root, config.html_dir),
    }
    # GitHub's own expressions use braces.
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("workflows")),
        variable_start_string="<%=",
        variable_end_string="%>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    quoted = {name: _yaml_string(value) for name, value in values.items()}
    paths = [root / ".github" / "workflows" / name for name in WORKFLOWS]
    for path in paths:
        changes.write(path, templates.get_template(path.name).render(quoted, by_url=by_url, issues=issues))
    if set(paths) & set(changes.written) and (warning := source_warning(values["tracker"], root)):
        log.warning(warning)
    walk = paths[-1]
    if issues and walk in changes.kept and b"mlperf-track issues" not in walk.read_bytes():
        log.warning("%s was kept, and opens no issues: move it away, and run init again.", os.path.relpath(walk))


def _inside(root: Path, path: Path) -> str:
    if root not in path.parents:
        raise TrackError(f"a workflow needs {path} to lie inside the repository {root}")
    return os.path.relpath(path, root)


def _yaml_string(value: str) -> str:
    if re.search(r"\$\{\{|[\r\n]", value):
        raise TrackError(f"a workflow can't hold {value!r}: GitHub would not take it literally")
    return json.dumps(value, ensure_ascii=False)
