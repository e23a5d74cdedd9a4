"""What to run after `init`."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from mlperf_track.adopt import existing_files
from mlperf_track.adopt.scaffold import EXAMPLE_NAME, PINS_NAME
from mlperf_track.model.settings import Config
from mlperf_track.store.config import OUR_KEY
from mlperf_track.store.lookup import OWN_FOLDER

_RELEASES = "mlperf-track walk --releases 'transformers>=4.57' -b decod"


def next_steps(config: Config, tests: Sequence[str] = ()) -> list[str]:
    """`tests` are the pytest paths that were asked for, from the config's folder."""
    if tests and not set(tests) <= set(config.settings.pytest):
        return [f'The config stays as it was. Add under "{OUR_KEY}" in it: "pytest": {json.dumps(list(tests))}']
    suite = os.path.relpath(config.benchmark_dir, config.folder)
    is_asv = config.settings.runner == "asv"
    is_ours = is_asv and existing_files.is_our_suite(config.benchmark_dir)
    steps = [] if config.folder == Path.cwd() else [f"cd {shlex.quote(os.path.relpath(config.folder))}"]
    if is_ours and config.settings.pins and config.asv.get("build_command") == []:
        start = "" if existing_files.repository_root(config.folder) else "git init && "
        commit = f"{start}git add . && git commit -m 'Pin the ML stack'"
        return [
            "Track a package's releases, or a library's commits:",
            *_indented(*steps, _RELEASES, "mlperf-track walk --repo PATH_OR_URL --budget 30m"),
            f"Or track the stack as a whole. Each commit that changes {config.settings.pins} is a point:",
            *_indented(commit, "mlperf-track walk"),
        ]
    history = "" if config.repo and _has_history(config) else " --repo PATH_OR_URL"
    lines = [f"Track {config.project}:", *_indented(*steps, f"mlperf-track walk{history} --budget 30m")]
    if (earlier := config.folder / OWN_FOLDER / "triage.toml").exists():
        lines.append(f"Move {os.path.relpath(earlier)} beside the config, so that your decisions still apply.")
    if not is_asv:
        return [*lines, f'If the benchmarks need other packages, list them as "with" under "{OUR_KEY}" in the config.']
    if not is_ours and (config.benchmark_dir / EXAMPLE_NAME).is_file():
        return [*lines, f"First make {suite}/{EXAMPLE_NAME} call your own code."]
    if not is_ours:
        return [*lines, f"That measures your own {suite}/. For the ML workloads, run init in an empty folder."]
    if not config.settings.pins:
        return [*lines, f'First add to the config: "{OUR_KEY}": {{"pins": "{suite}/{PINS_NAME}"}}']
    return [*lines, f"Add your own benchmarks to {suite}/, and take what you don't need out of {config.settings.pins}."]


def _has_history(config: Config) -> bool:
    return config.repo != str(config.folder) or existing_files.repository_root(config.folder) is not None


def _indented(*commands: str) -> list[str]:
    return [f"  {command}" for command in commands]
