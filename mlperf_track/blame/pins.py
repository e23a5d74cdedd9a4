"""Hold the packages around the one that is followed."""

from collections.abc import Mapping
from dataclasses import replace

from mlperf_track.blame.workspace import Row, Surroundings
from mlperf_track.measure.envs.recipes import RUNNER_PACKAGES
from mlperf_track.measure.envs.requirements import is_option, name_of
from mlperf_track.model.benchmarks import Commit
from mlperf_track.model.settings import IndexView

HELD = "the other packages held equal"


def installed_at(row: Row, commit: Commit) -> Mapping[str, str]:
    """Raises BuildError."""
    with row.session.local.side(commit.hash) as side:
        return side.installation.dependencies


def held_at(row: Row, commit: Commit, package: str) -> Surroundings:
    """As they are at that release, and anything more, such as a build tool, as it was on its day."""
    return replace(held(installed_at(row, commit), package, row.surroundings), view=IndexView(as_of=commit.date))


def held(versions: Mapping[str, str], package: str, earlier: Surroundings) -> Surroundings:
    """`earlier` has what versions don't tell: indexes, extras, and the packages that come from a URL."""
    kept = [line for line in earlier.lines if is_option(line) or line.startswith(".") or "://" in line]
    kept = [line for line in kept if not line.startswith("-c")]  # constraints have done their work
    left_out = {package, *RUNNER_PACKAGES, *map(name_of, kept)}
    pins = [f"{name}=={version}" for name, version in sorted(versions.items()) if name not in left_out]
    return Surroundings(HELD, [*kept, *pins], IndexView(as_of=earlier.view.as_of))
