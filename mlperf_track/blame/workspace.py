"""The projects that `blame` measures in. They need no config, and write only to `.mlperf-track/`."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from mlperf_track.blame.request import Request
from mlperf_track.history.generated import write_history
from mlperf_track.history.releases import PIN_FILE
from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.base import digest
from mlperf_track.measure.envs.matrix import specs
from mlperf_track.measure.envs.resolver import Resolver
from mlperf_track.measure.local import LocalExecutor
from mlperf_track.measure.runners.script import ScriptRunner
from mlperf_track.measure.session import Session
from mlperf_track.measure.suite import select, suite_options
from mlperf_track.model.benchmarks import Commit, Selection
from mlperf_track.model.settings import Config, IndexView, Settings
from mlperf_track.project import Project, project_of
from mlperf_track.search.steps import COARSE_THRESHOLD
from mlperf_track.store.files import write_atomic
from mlperf_track.store.lookup import OWN_FOLDER, enclosing_repository

LONGEST_BUILD = 4 * 3600  # seconds. asv's ten minutes are too few for a large compiled library


@dataclass(frozen=True)
class Surroundings:
    """What is installed beside the package that is followed."""

    description: str
    lines: Sequence[str]  # of a requirements file. A pin gives way only to a release that excludes it
    view: IndexView = field(default_factory=IndexView)


@dataclass(frozen=True)
class Row:
    """Releases, or two sets of packages, from the good end to the bad one."""

    session: Session
    commits: Sequence[Commit]
    surroundings: Surroundings

    @property
    def good(self) -> Commit:
        return self.commits[0]

    @property
    def bad(self) -> Commit:
        return self.commits[-1]


class Workspace:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.python = request.suite.python  # None for ours, until one is chosen
        here = Path.cwd()
        own = (enclosing_repository(here) or here) / OWN_FOLDER
        self._config = Config(
            path=None,
            folder=here,
            project="blame",
            repo=None,
            branches=(),
            benchmark_dir=own / "benchmarks",
            results_dir=own / "blame" / "results",
            html_dir=own / "blame" / "html",
            env_dir=own / "env",
            asv={"install_timeout": LONGEST_BUILD},
            own_folder=own,
        )
        self.runner = ScriptRunner(self.blank().config)
        suite = suite_options(self.blank())
        self.targets = sorted(select(self.runner.benchmarks(), Selection(), suite.size), key=lambda each: each.case)
        self.imports_only = all(each.benchmark.entry["is_import"] for each in self.targets)
        self.text = importlib.util.decode_source(Path(request.script).expanduser().read_bytes())

    def blank(self, lines: Sequence[str] = (), python: str | None = None) -> Project:
        """With no history: for asking the index, where `lines` may name one."""
        return self._project(Surroundings("", lines), python=python)

    def resolver(self, python: str | None = None) -> Resolver:
        """Raises TrackError if that Python is not installed."""
        project = self.blank(python=python)
        _ = project.cache  # makes the folder ignore itself, before a resolution is stored there
        return Resolver(project, specs(project)[0])

    def releases(self, package: str, good: Version, bad: Version, surroundings: Surroundings) -> Row:
        view = replace(surroundings.view, prereleases=self.request.prereleases, also=frozenset(map(str, (good, bad))))
        project = self._project(replace(surroundings, view=view), releases=f"{package}>={good},<={bad}")
        commits = [replace(each, tags=each.tags[:1]) for each in project.repository.commits()]
        return Row(self.session(project), commits, surroundings)

    def repository(self, package: str, location: str, surroundings: Surroundings, subdir: str | None = None) -> Project:
        # With pins, though none, an environment gets none of asv's tools, which those of the releases lacked.
        settings = Settings(pins=self._written("none", []))
        config = replace(self._config, settings=settings, asv={**self._config.asv, "repo_subdir": subdir})
        project = self._project(surroundings, config, repo=location)
        project.config = replace(project.config, project=package)
        return project

    def package_sets(self, names: Sequence[str], sets: Sequence[Sequence[str]]) -> Row:
        project = self.blank()
        path = project.cache / "package-sets" / "locks.git"
        hashes = write_history(path, ["".join(f"{line}\n" for line in lines) for lines in sets])
        config = replace(
            project.config,
            repo=str(path),
            settings=replace(project.config.settings, pins=str(path / PIN_FILE)),
            asv={**project.config.asv, "build_command": []},
        )
        commits = [Commit(hash, 0, tags=(name,)) for hash, name in zip(hashes, names, strict=True)]
        surroundings = Surroundings("the packages of each file", sets[0])
        return Row(self.session(Project(config, suite=project.suite)), commits, surroundings)

    def session(self, project: Project) -> Session:
        (environment,) = environments(project)
        local = LocalExecutor(environment, suite_options(project))
        session = Session(project, local, local, self.request.options)
        if self.imports_only or self.request.options.threshold is not None:
            return session
        # Imports are noisy and grow a little with every release, which is not what was asked.
        imports = (each.case.label for each in self.targets if each.benchmark.entry["is_import"])
        return session.at_thresholds(dict.fromkeys(imports, COARSE_THRESHOLD))

    def _project(
        self,
        surroundings: Surroundings,
        config: Config | None = None,
        *,
        repo: str | None = None,
        releases: str | None = None,
        python: str | None = None,
    ) -> Project:
        suite = replace(
            self.request.suite,
            script=self.request.script,
            with_packages=(),
            with_requirements=self._files_of(surroundings),
            python=python or self.python,
        )
        return project_of(replace(config or self._config, index_view=surroundings.view), repo, releases, suite)

    def _files_of(self, surroundings: Surroundings) -> list[str]:
        """The file's name becomes part of the environment's, so it stands for all that chooses the packages."""
        view = surroundings.view
        if not (surroundings.lines or view.as_of or view.as_of_each_release):
            return []
        return [self._written(digest(surroundings.lines, view.as_of, view.as_of_each_release), surroundings.lines)]

    def _written(self, name: str, lines: Sequence[str]) -> str:
        path = Project(self._config).cache / "requirements" / f"{name}.txt"
        write_atomic(path, "".join(f"{line}\n" for line in lines))
        return str(path)
