"""A package's releases, from the indexes that it is installed from."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, Link, NoSuchProjectError, ProjectPage, PyPISimple, RepositoryPage
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from mlperf_track.history.command import without_credentials
from mlperf_track.history.index_settings import Sources, sources
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config, IndexView

TIMEOUT_SECONDS = 20
UNDATED = 0  # where an index gives no upload time, any other choice would differ between machines
_REFUSALS = (401, 403)
_RETRY = Retry(3, connect=1, backoff_factor=0.25, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False)


class IndexUnreachable(TrackError):
    pass


@dataclass(frozen=True)
class Release:
    version: Version  # without a local part: 2.5.0+cpu is a build of 2.5.0
    uploaded: int  # Unix seconds, of its first file: wheels added later don't move it
    left_out: str  # why it is no part of a history; empty if it is
    spellings: frozenset[str]  # of its files' versions
    upload_times: frozenset[int]  # of its files
    files: Sequence[DistributionPackage] = field(default=(), compare=False, repr=False)

    def installs_on(self, python: Version, *, from_wheel: bool = False) -> bool:
        return any(_installs(file, python, from_wheel) for file in self.files)

    @property
    def has_compiled_wheels(self) -> bool:
        return any(file.package_type == "wheel" and not file.filename.endswith("-any.whl") for file in self.files)


def list_releases(package: str, pythons: Sequence[Version], config: Config) -> list[Release]:
    """In version order."""
    files = defaultdict(list)
    for file in _files(package, sources(config.folder, _option_lines(config))):
        try:
            files[Version(Version(file.version or "").public)].append(file)
        except InvalidVersion:
            continue  # no installer takes it either
    releases = []
    for version, its_files in sorted(files.items()):
        public = [file for file in its_files if "+" not in str(file.version)]
        uploaded = min(_upload_times(public or its_files), default=UNDATED)
        spellings = frozenset(str(Version(str(file.version))) for file in its_files)
        left_out = _why_left_out(version, its_files, pythons, config.index_view)
        releases.append(Release(version, uploaded, left_out, spellings, _upload_times(its_files), its_files))
    return releases


def _upload_times(files: Sequence[DistributionPackage]) -> frozenset[int]:
    return frozenset(int(file.upload_time.timestamp()) for file in files if file.upload_time)


def _option_lines(config: Config) -> list[str]:
    """Those of the pins and of `with_requirements`. Whoever installs them says what is wrong with those files."""
    paths = [config.folder / name for name in (config.settings.pins, *config.settings.with_requirements) if name]
    text = "\n".join(path.read_text("utf-8-sig", "replace") for path in paths if path.is_file())
    lines = re.sub(r"(?m)(^|[ \t])#.*", "", text).replace("\\\n", " ").splitlines()
    return [" ".join(line.split()) for line in lines if line.lstrip().startswith("-")]


def _why_left_out(
    version: Version, files: list[DistributionPackage], pythons: Sequence[Version], view: IndexView
) -> str:
    is_asked_for = str(version) in view.also
    offered = [file for file in files if is_asked_for or not file.is_yanked]
    if version.is_prerelease and not (view.prereleases or is_asked_for):
        return "prerelease"
    if not offered:
        return "yanked"
    if not any(_installs(file, python, view.needs_wheel) for file in offered for python in pythons):
        return "for another Python or platform"
    return ""


@functools.cache
def _supported_tags(python: Version) -> set[tags.Tag]:
    version = python.release[:2]
    return {*tags.cpython_tags(version), *tags.compatible_tags(version, f"cp{python.major}{python.minor}")}


def _installs(file: DistributionPackage, python: Version, from_wheel: bool) -> bool:
    newest_patch = python if len(python.release) > 2 else Version(f"{python.major}.{python.minor}.99")
    try:
        if newest_patch not in SpecifierSet(file.requires_python or ""):
            return False
        if file.package_type == "sdist":
            return not from_wheel
        return not _supported_tags(python).isdisjoint(parse_wheel_filename(file.filename)[3])
    except InvalidSpecifier:
        return True  # old uploads have these, and uv lets them pass
    except InvalidWheelFilename:
        return False


def _files(package: str, sources: Sources) -> list[DistributionPackage]:
    files: list[DistributionPackage] = []
    refusal = None
    for url in [*sources.indexes, *sources.links]:
        is_index = url in sources.indexes
        if is_index and files and not sources.merged:
            continue
        try:
            with _session(url, sources.variables) as session:
                files += _index_files(url, package, session) if is_index else _linked_files(url, package, session)
        except (NoSuchProjectError, FileNotFoundError):
            continue
        except (requests.RequestException, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            reason = f"HTTP {status}" if status else type(error).__name__
            refusal = IndexUnreachable(f"cannot read the package index {without_credentials(url)} ({reason})")
            if status not in _REFUSALS:  # which is how some indexes, such as PyTorch's, say that they lack a package
                raise refusal from None
    if not files:
        places = without_credentials(" or ".join([*sources.indexes, *sources.links]))
        raise refusal or TrackError(f"there is no package named {package!r} on {places}")
    return files


def _session(url: str, variables: Mapping[str, str]) -> requests.Session:
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
    address = urlsplit(url)
    is_trusted = not {address.hostname, address.netloc}.isdisjoint(variables.get("UV_INSECURE_HOST", "").split())
    session.verify = not is_trusted and (variables.get("SSL_CERT_FILE") or True)  # the variables that uv obeys
    return session


def _index_files(url: str, package: str, session: requests.Session) -> list[DistributionPackage]:
    if folder := _local(url):
        return ProjectPage.from_html(package, (folder / package / "index.html").read_bytes()).packages
    return PyPISimple(url, session=session).get_project_page(package, timeout=TIMEOUT_SECONDS).packages


def _linked_files(url: str, package: str, session: requests.Session) -> list[DistributionPackage]:
    place = _local(url)
    if place is None:
        response = session.get(url, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        links = RepositoryPage.from_html(response.content).links
    elif place.is_dir():
        links = [Link(path.name, path.name, {}) for path in place.iterdir()]
    else:
        links = RepositoryPage.from_html(place.read_bytes()).links
    files = (DistributionPackage.from_link(link, package) for link in links)
    return [file for file in files if canonicalize_name(file.project or "") == package]


def _local(url: str) -> Path | None:
    address = urlsplit(url)
    return Path(url2pathname(address.path)) if address.scheme in ("", "file") else None
