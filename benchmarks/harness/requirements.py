"""Turn an absent package or API into a skip. One that is present but broken stays a failure."""

import importlib
import importlib.metadata
import importlib.util
import sys
from typing import Any


def require(*packages: str) -> None:
    """Skip unless these top-level packages are installed. Imports none of them."""
    for package in packages:
        if package not in sys.modules and importlib.util.find_spec(package) is None:
            raise NotImplementedError(f"{package} is not installed")


def refuse_mixed_cuda() -> None:
    """NVIDIA's packages for two CUDA versions write the same files, such as libcudnn.so.9, and the last one wins."""
    packages = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13")
    if all(any(True for _ in importlib.metadata.distributions(name=name)) for name in packages):
        raise RuntimeError(
            f"{' and '.join(packages)} overwrite each other: give tensorflow[and-cuda] an environment without torch"
        )


def api(path: str) -> Any:
    """Import `package.module.Name`, or skip if the installed release has no such thing."""
    module_name, _, name = path.rpartition(".")
    package = module_name.partition(".")[0]
    require(package)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        module = None
    if not hasattr(module, name):
        raise NotImplementedError(f"this release of {package} has no {path}")
    return getattr(module, name)
