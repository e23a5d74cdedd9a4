"""What makes timings on this machine vary."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from mlperf_track.adopt.checks import Check
from mlperf_track.measure.system import calibrate
from mlperf_track.model.comparisons import DEFAULT_THRESHOLD

TOPIC = "Noise"
BUSY_CORES = 0.5
JITTER_SAMPLES = 15
_CPUS = "sys/devices/system/cpu"


def noise_checks() -> list[Check]:
    return [_load(), *settings_checks(Path("/")), _jitter()]


def _load() -> Check:
    load = os.getloadavg()[0]
    remedy = "Stop other work while measuring." if load > BUSY_CORES else ""
    return Check(TOPIC, "load", f"{load:.1f} of {os.cpu_count()} cores were busy in the last minute", remedy)


def _jitter() -> Check:
    low, *_, high = statistics.quantiles((calibrate() for _ in range(JITTER_SAMPLES)), n=10)
    spread = high / low - 1
    remedy = "Single runs can mislead here. Rely on compare, bisect and confirmed changes, which measure in pairs."
    return Check(TOPIC, "jitter", f"a fixed loop varies by {spread:.1%}", remedy if spread > DEFAULT_THRESHOLD else "")


def settings_checks(root: Path) -> Iterator[Check]:
    """From Linux's files under `root`. A setting that the machine doesn't show is left out."""

    def values(pattern: str) -> set[str]:
        return {text for path in root.glob(pattern) if (text := _read(path))}

    if governors := values(f"{_CPUS}/cpu[0-9]*/cpufreq/scaling_governor"):
        remedy = "" if governors == {"performance"} else "sudo cpupower frequency-set --governor performance"
        yield Check(TOPIC, "CPU governor", ", ".join(sorted(governors)), remedy)
    switches = (
        ("turbo boost", "intel_pstate/no_turbo", "0", "1"),
        ("turbo boost", "cpufreq/boost", "1", "0"),
        ("hyper-threading", "smt/control", "on", "off"),
    )
    for name, file, on, off in switches:
        if (value := _read(root / _CPUS / file)) == on:
            yield Check(TOPIC, name, "on", f"echo {off} | sudo tee /{_CPUS}/{file}")
        elif value == off:
            yield Check(TOPIC, name, "off")
    if "Discharging" in values("sys/class/power_supply/BAT*/status"):
        yield Check(TOPIC, "power", "on battery", "Plug the machine in.")
    if "hypervisor" in _read(root / "proc/cpuinfo").split():
        yield Check(TOPIC, "virtual machine", "others may share its cores", "Prefer dedicated cores or bare metal.")
    quota, _, period = _read(root / "sys/fs/cgroup/cpu.max").partition(" ")
    if quota.isdigit():
        remedy = "A quota pauses processes at random. Give the container whole cores: --cpuset-cpus, not --cpus."
        yield Check(TOPIC, "CPU quota", f"{int(quota) / int(period):g} cores", remedy)


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
