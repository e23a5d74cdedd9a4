"""What is tracked: a config, and the history and results that go with it."""

import contextlib
import hashlib
import logging
import os
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from mlperf_track.history.command import GitError, run_git
from mlperf_track.history.git import Repository
from mlperf_track.history.mirror import enclosing_clone, update_mirror
from mlperf_track.history.releases import BRANCH, ReleaseRepository, is_generated, parse_requirement, update_releases
from mlperf_track.model.addresses import address, github_commit_url, is_url
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.model.suite_choice import SuiteChoice
from mlperf_track.store.commits import measured_commits
from mlperf_track.store.files import ignored_folder
from mlperf_track.store.lookup import find_config
from mlperf_track.store.resolutions import Resolutions
from mlperf_track.store.results import ResultStore

log = logging.getLogger(__name__)

_CACHE_NAME = "mlperf-track"
_FROM_CONFIG = SuiteChoice()


class Project:
    def __init__(
        self,
        config: Config,
        cli_args: Sequence[str] = (),
        releases: str | None = None,
        slug: str = "",
        suite: SuiteChoice = _FROM_CONFIG,
    ) -> None:
        self.config = config
        self.cli_args = list(cli_args)  # the options that select this project again
        self.releases = releases
        self.slug = slug  # empty for the config's own project
        self.suite = suite
        self.stores_results = True  # else new resolutions stay in the cache, until a command that does

    @property
    def suite_args(self) -> list[str]:
        """The options that choose this runner and environment again."""
        return self.suite.as_options(self.config.folder)

    def of_repo(self, repo: str) -> "Project":
        """The same cases, on another history."""
        return open_project(self.config.path, repo=repo, suite=self.suite)

    @property
    def name(self) -> str:
        return self.config.project

    @cached_property
    def store(self) -> ResultStore:
        return ResultStore(self.config.results_dir)

    @property
    def cache_path(self) -> Path:
        return self.config.env_dir / _CACHE_NAME

    @cached_property
    def cache(self) -> Path:
        """A folder for what can be made again, shared by the projects of one config."""
        if self.config.own_folder is not None:
            ignored_folder(self.config.own_folder)
        return ignored_folder(self.cache_path)

    def resolution(self, key: str, resolve: Callable[[], list[str]]) -> list[str]:
        """The packages that a set of requirements gave the first time."""
        return self._resolutions.get(key, resolve, may_share=self.stores_results)

    def resolutions(self) -> dict[str, list[str]]:
        return self._resolutions.all()

    @property
    def _resolutions(self) -> Resolutions:
        return Resolutions(self.config.results_dir, self.cache)

    @cached_property
    def repository(self) -> Repository:
        """Up to date with its remote or its package index."""
        if self.releases:
            path = self.cache / _generated(self.name)
            requirement, stored = parse_requirement(self.releases), measured_commits(self.store)
            update_releases(path, requirement, self.pythons(), self.config, stored)
            repository = self._open(path)
            if not repository.commits():
                raise TrackError(f"no usable release matches '{self.releases}'")
            return repository
        if self.config.repo is None:
            remedy = 'set "repo" in asv.conf.json' if self.config.path else "work in a git repository"
            raise TrackError(f"there is no history to track: {remedy}, or pass --repo or --releases")
        if self.config.repo == str(self.config.folder) and _has_no_commit(self.config.folder):
            raise TrackError(
                f"{self.config.folder} has no commits to track: pass --releases or --repo, "
                "or run `git init && git add . && git commit` there"
            )
        if not is_url(self.config.repo):
            return self._open(Path(self.config.repo))
        mirror = self.cache / _mirror(self.config.repo)
        try:
            update_mirror(self.config.repo, mirror)
        except TrackError as error:
            if (copy := self._local_copy()) is None:
                raise
            log.warning("Using the clone in %s: %s", copy, error)
            return self._open(copy)
        return self._open(mirror)

    def find_repository(self) -> Repository | None:
        """For commands that only read: a local copy as it is, else a new one, else None."""
        with contextlib.suppress(TrackError, OSError):
            copy = None if "repository" in vars(self) else self._local_copy()
            return self._open(copy) if copy else self.repository
        return None

    def _local_copy(self) -> Path | None:
        config = self.config
        if config.repo is None:
            return None
        if self.releases:
            return Path(config.repo) if is_generated(Path(config.repo)) else None
        if not is_url(config.repo):
            return Path(config.repo)
        mirrors = [self.cache_path / _mirror(config.repo)]
        if not self.slug:
            mirrors.append(config.folder / config.project)  # where asv keeps its own
        mirror = next((path for path in mirrors if (path / "HEAD").is_file()), None)
        return mirror or enclosing_clone(config.folder, config.repo)

    def _open(self, path: Path) -> Repository:
        config = self.config
        snapshots = self.cache_path / "snapshots" / (self.slug or "own")
        if self.releases:
            return ReleaseRepository(path, snapshots, parse_requirement(self.releases))
        outputs = (config.results_dir, config.html_dir, config.env_dir, *filter(None, [config.own_folder]))
        return Repository(path, snapshots, next(iter(config.branches), None), outputs)

    def source_repo(self, package: str) -> str | None:
        """The repository behind a package's releases, as the config writes it."""
        repos = {canonicalize_name(name): repo for name, repo in self.config.settings.source_repos.items()}
        return repos.get(canonicalize_name(package))

    def pythons(self) -> list[Version]:
        """The configured versions; ours stands in for its own minor version, as it knows its patch level."""
        ours = Version(platform.python_version().rstrip("+"))
        versions = []
        chosen = self.config.settings.python
        for python in [chosen] if chosen else self.config.asv.get("pythons") or ():
            with contextlib.suppress(InvalidVersion):
                version = Version(str(python))
                versions.append(ours if ours.release[: len(version.release)] == version.release else version)
        return versions or [ours]


def open_project(
    config: Path | None = None, repo: str | None = None, releases: str | None = None, suite: SuiteChoice = _FROM_CONFIG
) -> Project:
    """The config's own project, or another history measured with the same cases."""
    if repo is not None and releases is not None:
        raise TrackError("--repo and --releases each name a history: pass only one")
    return project_of(find_config(config, has_runner=suite.has_runner), repo, releases, suite)


def project_of(loaded: Config, repo: str | None, releases: str | None, suite: SuiteChoice) -> Project:
    loaded = replace(loaded, settings=suite.applied_to(loaded.settings, loaded.folder))
    cli_args = ["--config", str(loaded.path)] if loaded.path else []
    if releases is not None:
        package = parse_requirement(releases).name
        path = loaded.env_dir / _CACHE_NAME / _generated(package)
        tracked = replace(loaded, project=package, repo=str(path), branches=(BRANCH,), show_commit_url="")
        cli_args += ["--releases", releases]
        return Project(_with_own_folders(tracked, package), cli_args, releases, package, suite)
    location = loaded.repo if repo is None else _location(repo)
    if location is None or _is_own_repo(location, loaded):
        return Project(_with_origin_links(loaded), cli_args, suite=suite)
    slug = _repo_slug(location, loaded.folder)
    commit_url = github_commit_url(location)
    tracked = replace(loaded, project=_repo_name(location), repo=location, branches=(), show_commit_url=commit_url)
    return Project(_with_own_folders(tracked, slug), [*cli_args, "--repo", location], slug=slug, suite=suite)


def _is_own_repo(location: str, config: Config) -> bool:
    return config.repo is not None and _identity(location, config.folder) == _identity(config.repo, config.folder)


def _with_origin_links(config: Config) -> Config:
    """Without a config file, commits link to the clone's origin."""
    if config.own_folder is None or config.repo is None:
        return config
    with contextlib.suppress(GitError):
        origin = run_git(config.folder, "config", "--get", "remote.origin.url")
        return replace(config, show_commit_url=github_commit_url(os.fsdecode(origin).strip()))
    return config


def _generated(package: str) -> Path:
    return Path("releases", f"{package}.git")


def _mirror(url: str) -> Path:
    return Path("mirrors", _repo_slug(url, Path()))


def _has_no_commit(folder: Path) -> bool:
    """As after `init` in an empty folder."""
    try:
        return not run_git(folder, "rev-list", "--all", "--max-count=1")
    except GitError:
        return not (folder / ".git").exists()  # else opening it says what is wrong


def _with_own_folders(config: Config, slug: str) -> Config:
    results_dir, html_dir = (Path(f"{folder}-{slug}") for folder in (config.results_dir, config.html_dir))
    return replace(config, results_dir=results_dir, html_dir=html_dir)


def _location(repo: str) -> str:
    path = Path(repo).expanduser()
    if repo and path.is_dir():
        return str(path.resolve())
    if is_url(repo):
        return repo
    raise TrackError(f"--repo {repo!r} is neither a folder nor a URL")


def _identity(location: str, folder: Path) -> str:
    """A path counts from the config, so that moving both together keeps the results."""
    return address(location) if is_url(location) else os.path.relpath(Path(location).resolve(), folder.resolve())


def _repo_name(location: str) -> str:
    return Path(address(location) if is_url(location) else location).name.removesuffix(".git") or "repo"


def _repo_slug(location: str, folder: Path) -> str:
    """The digest keeps two repositories of one name apart, and both from a package's releases."""
    digest = hashlib.sha256(os.fsencode(_identity(location, folder))).hexdigest()[:6]
    return re.sub(r"[^\w.-]", "_", _repo_name(location)) + f"-{digest}"
