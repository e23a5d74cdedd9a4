"""Process-wide settings, changed for the length of a `with` block."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def first_gpu_only() -> dict[str, str]:
    """Kaldi takes the GPU with the most free memory, so the two sides of a comparison would each get another."""
    return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]}


def record_fact(name: str, value: str) -> None:
    """Have mlperf-track store this with the run, beside the CPU and the driver."""
    os.environ[f"MLPERF_TRACK_FACT_{name.upper()}"] = value


@contextmanager
def seeded_python(seed: int) -> Iterator[None]:
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


@contextmanager
def seeded_numpy(seed: int) -> Iterator[None]:
    import numpy as np

    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
