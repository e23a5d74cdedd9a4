"""What this machine can measure, and how to get the rest."""

import importlib.metadata
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from mlperf_track.adopt.bundled import CONFIG_NAME, SUITE_NAME, bundle_folder
from mlperf_track.adopt.checks import Check
from mlperf_track.adopt.noise import noise_checks
from mlperf_track.measure import asv_adapter
from mlperf_track.measure.environments import environments
from mlperf_track.measure.envs.requirements import parse_pins
from mlperf_track.measure.system import gpus
from mlperf_track.model.errors import TrackError
from mlperf_track.model.settings import Config
from mlperf_track.project import open_project
from mlperf_track.store.config import load_config
from mlperf_track.store.files import read_text

STACK_GIGABYTES = 15  # the pinned frameworks with their CUDA libraries, and room for builds
CUDA_13_DRIVER = 580
_OLD_DRIVER = (
    f"The torch on PyPI uses CUDA 13, which needs driver {CUDA_13_DRIVER} or newer. "
    "Update the driver, or choose a torch that was built for CUDA 12."
)

# The suite is no part of our package, and only its own search can tell what it will find.
_FIND_KALDI = """\
from benchmarks.kaldi._installation import KaldiError, find
try:
    kaldi = find()
    print(kaldi.root, "with CUDA" if kaldi.has_cuda else "for the CPU", sep=", ")
except NotImplementedError:
    pass
except KaldiError as error:
    raise SystemExit(str(error))
"""


def examine(config_path: Path | None) -> list[Check]:
    config, project = _project(config_path)
    frameworks = _frameworks(config or load_config(bundle_folder() / CONFIG_NAME))
    return [*_tools(config), *project, *_devices(), *frameworks, *_kaldi(), *noise_checks()]


def _tools(config: Config | None) -> Iterator[Check]:
    topic = "Tools"
    yield Check(topic, "mlperf-track", f"{_version('mlperf-track')} on Python {platform.python_version()}")
    git = shutil.which("git")
    yield Check(topic, "git", git or "not found", "" if git else "Install git: every history needs it.")
    dask = _version("distributed")
    remedy = "" if dask else "Only for --scheduler: pip install 'dask[distributed]'"
    yield Check(topic, "Dask", dask or "not installed", remedy)
    folder = config.env_dir if config else Path.cwd()
    free = shutil.disk_usage(next(parent for parent in (folder, *folder.parents) if parent.exists())).free / 1e9
    remedy = f"The ML stack can take {STACK_GIGABYTES} GB: free some, or move env_dir." * (free < STACK_GIGABYTES)
    yield Check(topic, "disk", f"{free:.0f} GB free", remedy)


def _project(config_path: Path | None) -> tuple[Config | None, list[Check]]:
    """Fetches and builds nothing."""
    topic = "Project"
    try:
        project = open_project(config_path)
        config = project.config
        if config.path is None:
            return None, [Check(topic, "config", "none; only an asv suite needs one", "mlperf-track init")]
        names = ", ".join(environment.testbed.env_name for environment in environments(project))
    except TrackError as error:
        return None, [Check(topic, "config", str(error), "Correct it, or choose another with --config.")]
    checks = [Check(topic, "config", str(config.path)), Check(topic, "environments", names)]
    if config.settings.runner == "asv" and not (config.benchmark_dir / "__init__.py").is_file():
        remedy = "Add an empty one, correct benchmark_dir, or run mlperf-track init."
        checks.append(Check(topic, "suite", f"{config.benchmark_dir} has no __init__.py", remedy))
    return config, checks


def _devices() -> Iterator[Check]:
    topic, machine = "Devices", asv_adapter.this_machine()
    yield Check(topic, "cpu", f"{machine.get('cpu') or platform.machine()}, {os.cpu_count()} cores")
    if found := gpus():
        major = found["driver"].partition(".")[0]
        is_old = major.isdigit() and int(major) < CUDA_13_DRIVER
        yield Check(topic, "cuda", f"{found['gpu']}, driver {found['driver']}", _OLD_DRIVER if is_old else "")
    elif sys.platform != "darwin":
        remedy = f"With an NVIDIA GPU, install driver {CUDA_13_DRIVER} or newer, so that nvidia-smi lists it."
        yield Check(topic, "cuda", "none, so its cases are skipped", remedy)
    if sys.platform == "darwin":
        native = platform.machine() == "arm64"
        remedy = "" if native else "On Apple silicon, use an arm64 Python."
        yield Check(topic, "mps", "Apple silicon" if native else "none, so its cases are skipped", remedy)


def _frameworks(config: Config) -> Iterator[Check]:
    topic, pins = "Frameworks", config.settings.pins
    if pins is None:
        yield Check(topic, "pins", "none: the library's own requirements and the config's matrix decide")
        return
    try:
        lines = parse_pins(read_text(config.folder / pins))
    except (TrackError, OSError) as error:
        yield Check(topic, "pins", str(error), 'Correct the file, or "pins" in the config.')
        return
    uses_ours = str(config.asv.get("environment_type")) in ("existing", "existing:same")
    requirements = list(filter(None, map(_applicable, lines)))
    extras = {requirement.name.lower(): requirement.extras for requirement in requirements}
    if "torch" in extras and "and-cuda" in extras.get("tensorflow", ()):
        remedy = "Pin tensorflow[and-cuda] in a project without torch, unless this torch is built for CUDA 12."
        yield Check(topic, "CUDA", "TensorFlow's CUDA 12 libraries overwrite torch's CUDA 13", remedy)
    for requirement in requirements:
        here = _version(requirement.name)
        if uses_ours:
            remedy = "" if here else f"pip install {shlex.quote(requirement.name + str(requirement.specifier))}"
            yield Check(topic, requirement.name, here or "not installed, so its cases are skipped", remedy)
        else:
            wanted = str(requirement.specifier).removeprefix("==") or "any version"
            beside = f" (this Python has {here})" if here else ""
            yield Check(topic, requirement.name, f"{wanted}, which a run installs by itself{beside}")


def _applicable(line: str) -> Requirement | None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None  # an index option or a path
    return requirement if requirement.marker is None or requirement.marker.evaluate() else None


def _kaldi() -> Iterator[Check]:
    topic = "Kaldi"
    search = f"import sys; sys.path.insert(0, sys.argv[1])\n{_FIND_KALDI}"
    done = subprocess.run([sys.executable, "-IB", "-c", search, bundle_folder()], capture_output=True, text=True)
    install = shlex.join(["python3", str(bundle_folder() / SUITE_NAME / "kaldi" / "install.py")])
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        yield Check(topic, "Kaldi", cause, f"Correct or unset KALDI_ROOT, or reinstall: {install}")
    elif found := done.stdout.strip():
        yield Check(topic, "Kaldi", found)
    else:
        remedy = f"{install} (needs micromamba or conda), or set KALDI_ROOT"
        yield Check(topic, "Kaldi", "not installed, so its cases are skipped", remedy)
    compiler = shutil.which(shlex.split(os.environ.get("CXX", "").strip() or "c++")[0])
    remedy = "" if compiler else "Install g++, or set CXX."
    yield Check(topic, "C++ compiler", compiler or "not found, so the matrix cases are skipped", remedy)


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return ""
