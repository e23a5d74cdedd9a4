"""What every workload shares: devices, sizes, fixtures' lifetime and versions."""

from .frameworks import THREADS, Framework, TensorFlow, Torch
from .requirements import api, require
from .sizes import Size
from .workload import SEED, Workload, tracks

__all__ = ["SEED", "THREADS", "Framework", "Size", "TensorFlow", "Torch", "Workload", "api", "require", "tracks"]
