"""A package's releases, from the index that uv installs from."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, NoSuchProjectError, ProjectPage, PyPISimple
from uv import find_uv_bin

from mlperf_track.history.command import without_credentials
from mlperf_track.model.errors import TrackError

TIMEOUT_SECONDS = 20
UNDATED = 0  # where an index gives no upload time, any other choice would differ between machines


class IndexUnreachable(TrackError):
    pass


@dataclass(frozen=True)
class Release:
    version: Version
    uploaded: int  # Unix seconds, of its first file: wheels added later don't move it
    left_out: str  # why it is no part of a history; empty if it is


def list_releases(package: str, pythons: Sequence[Version], folder: Path) -> list[Release]:
    """In version order. `folder` is where uv looks for its settings."""
    files = defaultdict(list)
    for file in _project_page(package, folder).packages:
        try:
            files[Version(file.version or "")].append(file)
        except InvalidVersion:
            continue  # no installer takes it either
    supported = {python: _supported_tags(python) for python in pythons}
    releases = []
    for version, its_files in sorted(files.items()):
        uploaded = min((int(file.upload_time.timestamp()) for file in its_files if file.upload_time), default=UNDATED)
        releases.append(Release(version, uploaded, _why_left_out(version, its_files, supported)))
    return releases


def _why_left_out(version: Version, files: list[DistributionPackage], supported: dict[Version, set[tags.Tag]]) -> str:
    offered = [file for file in files if not file.is_yanked]
    if version.is_prerelease:
        return "prerelease"
    if not offered:
        return "yanked"
    if not any(_installs(file, python, wheel_tags) for file in offered for python, wheel_tags in supported.items()):
        return "for another Python or platform"
    return ""


def _supported_tags(python: Version) -> set[tags.Tag]:
    version = python.release[:2]
    return {*tags.cpython_tags(version), *tags.compatible_tags(version, f"cp{python.major}{python.minor}")}


def _installs(file: DistributionPackage, python: Version, wheel_tags: set[tags.Tag]) -> bool:
    try:
        if python not in SpecifierSet(file.requires_python or ""):
            return False
        return file.package_type == "sdist" or not wheel_tags.isdisjoint(parse_wheel_filename(file.filename)[3])
    except InvalidSpecifier:
        return True  # old uploads have these, and uv lets them pass
    except InvalidWheelFilename:
        return False


def _project_page(package: str, folder: Path) -> ProjectPage:
    """As in uv, the first index that has the package decides."""
    urls = _index_urls(folder)
    for url in urls:
        try:
            return _fetch(url, package)
        except (NoSuchProjectError, FileNotFoundError):
            continue
        except (requests.RequestException, ValueError) as error:
            response = getattr(error, "response", None)
            reason = type(error).__name__ if response is None else f"HTTP {response.status_code}"
            raise IndexUnreachable(f"cannot read the package index {without_credentials(url)} ({reason})") from None
    raise TrackError(f"there is no package named {package!r} on {without_credentials(' or '.join(urls))}")


def _fetch(url: str, package: str) -> ProjectPage:
    address = urlsplit(url)
    if address.scheme in ("", "file"):
        page = Path(url2pathname(address.path), package, "index.html")
        return ProjectPage.from_html(package, page.read_bytes())
    with PyPISimple(url) as client:
        client.s.verify = os.environ.get("SSL_CERT_FILE") or True  # the variable that uv obeys
        return client.get_project_page(package, timeout=TIMEOUT_SECONDS)


def _index_urls(folder: Path) -> list[str]:
    """Ask uv, which has many variables and files to set them."""
    command = [find_uv_bin(), "pip", "compile", "-", "--emit-index-url", "--no-header", "--offline", "--color=never"]
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True)
    options = [line.split(maxsplit=1) for line in done.stdout.splitlines() if line.startswith("--")]
    urls = [url for wanted in ("--extra-index-url", "--index-url") for option, url in options if option == wanted]
    if done.returncode or not urls:
        raise TrackError(f"uv names no package index: {without_credentials(' '.join(done.stderr.split()))}")
    return urls
