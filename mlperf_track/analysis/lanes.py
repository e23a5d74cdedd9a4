"""Decides which runs continue one another, and where a lane breaks.

Runs on equal hardware in an equal environment are one stretch, whatever the host's name, kernel or RAM, unless two
hosts measured the same thing. A stretch that starts after another one on its machine has ended continues that lane
after a break. Stretches whose commits overlap are separate lanes.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mlperf_track.store.importers.pytest_benchmark import PYTEST_BENCHMARK_ENV
from mlperf_track.store.runs import Run, VersionedCase

_HARDWARE = {"cpu": "CPU", "arch": "architecture", "num_cpu": "cores", "gpu": "GPU"}
_SAME_ARCH = {"amd64": "x86_64", "arm64": "aarch64"}
_SYSTEMS = {"darwin": "macOS", "mac": "macOS", "windows": "Windows"}
_RERUN_SHARE = 0.2  # a host that repeats less of its commits than this took over from the other
_LONGEST_SLUG = 60

Cases = Sequence[VersionedCase]  # by the numbers that runs give them
Traits = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Setup:
    """What must stay equal for values to be comparable."""

    hardware: Traits
    software: Traits
    env_name: str
    host: str  # the machine's name where its CPU is unknown, else empty

    def fits(self, machine: Mapping[str, str], env_name: str) -> bool:
        return (dict(self.hardware), self.env_name, self.host) == (hardware_of(machine), env_name, "")

    def changes_from(self, old: "Setup") -> list[str]:
        changes = differences(dict(old.hardware + old.software), dict(self.hardware + self.software))
        return changes or [f"environment {old.env_name} → {self.env_name}"]


@dataclass
class Stretch:
    setup: Setup
    rows: dict[int, list[Run]] = field(default_factory=lambda: defaultdict(list))  # by the commit's rank

    @property
    def runs(self) -> list[Run]:
        return [run for rank in sorted(self.rows) for run in self.rows[rank]]

    @property
    def machines(self) -> set[str]:
        return {run.machine for runs in self.rows.values() for run in runs}


@dataclass(frozen=True)
class LanePlan:
    """A lane before its values are laid out."""

    id: str
    label: str
    stretches: list[Stretch]


def plan_lanes(
    runs: Sequence[Run], ranks: Mapping[str, int], machines: Mapping[Path, Mapping[str, str]], cases: Cases
) -> list[LanePlan]:
    """The most recently extended first."""
    hosts: dict[tuple[Setup, str], dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    in_order = sorted(runs, key=lambda run: (ranks[run.header.commit], run.header.started_at, run.machine))
    for run, setup in zip(in_order, _setups(in_order, machines), strict=True):
        hosts[setup, run.machine][ranks[run.header.commit]].append(run)
    by_setup: dict[Setup, list[Stretch]] = defaultdict(list)
    for (setup, _), rows in hosts.items():
        _place_host(rows, setup, by_setup[setup])
    chains = _chain([stretch for stretches in by_setup.values() for stretch in stretches], cases)
    plans = _named(chains)
    return sorted(plans, key=lambda plan: (-max(plan.stretches[-1].rows), plan.label))


def _setups(runs: Sequence[Run], machines: Mapping[Path, Mapping[str, str]]) -> list[Setup]:
    """A detail that a run doesn't give, as older versions of asv didn't, is taken from its host's other runs."""
    given = [hardware_of(run.header.params) for run in runs]
    by_host: dict[tuple[str, str | None], dict[str, str]] = defaultdict(dict)
    for run, hardware in zip(runs, given, strict=True):
        for key in ((run.machine, None), (run.machine, hardware.get("CPU"))):
            by_host[key] = hardware | by_host[key]
    described = {folder: hardware_of(machine) for folder, machine in machines.items()}
    setups = []
    for run, own in zip(runs, given, strict=True):
        hardware = by_host[run.machine, own.get("CPU")] | own
        if "CPU" not in hardware:
            hardware = described.get(run.path.parent, {}) | hardware
        header = run.header
        variables = {f"${name}": value for name, value in header.env_vars.items()}
        software = (("Python", header.python), *sorted((header.requirements | variables).items()))
        host = "" if "CPU" in hardware else run.machine
        setups.append(Setup(tuple(sorted(hardware.items())), software, header.env_name, host))
    return setups


def hardware_of(params: Mapping[str, str]) -> dict[str, str]:
    hardware = {name: " ".join(params[key].split()) for key, name in _HARDWARE.items() if params.get(key, "").strip()}
    if arch := hardware.get("architecture", "").lower():
        hardware["architecture"] = _SAME_ARCH.get(arch, arch)
    if system := params.get("os", "").lower():
        hardware["system"] = next((name for word, name in _SYSTEMS.items() if word in system), "Unix")
    return hardware


def _place_host(rows: dict[int, list[Run]], setup: Setup, stretches: list[Stretch]) -> None:
    """Add one host's runs to the first stretch that it didn't measure side by side with."""
    for stretch in stretches:
        repeated = {rank for rank in rows if rank in stretch.rows and _overlap(rows[rank], stretch.rows[rank])}
        if len(repeated) <= _RERUN_SHARE * min(len(rows), len(stretch.rows)):
            for rank in rows.keys() - repeated:
                stretch.rows[rank] += rows.pop(rank)
            if not rows:
                return
    stretches.append(Stretch(setup, rows))


def _overlap(some: list[Run], others: list[Run]) -> bool:
    """Hosts that shared out the suite between them did not measure the same thing."""
    mine, theirs = (np.concatenate([run.case_ids[~np.isnan(run.values)] for run in runs]) for runs in (some, others))
    return bool(np.isin(mine, theirs).any()) or not (mine.size and theirs.size)


def _chain(stretches: list[Stretch], cases: Cases) -> list[list[Stretch]]:
    chains: list[list[Stretch]] = []
    by_start: dict[int, list[Stretch]] = defaultdict(list)
    for stretch in stretches:
        by_start[min(stretch.rows)].append(stretch)
    for start, starting in sorted(by_start.items()):
        ended = [chain for chain in chains if max(chain[-1].rows) < start]
        # The most alike pair up first, so that a matrix whose pins move keeps each Python in its lane.
        pairs = [(chain, stretch) for chain in ended for stretch in starting if _can_follow(stretch, chain[-1], cases)]
        pairs.sort(key=lambda pair: (len(pair[1].setup.changes_from(pair[0][-1].setup)), -max(pair[0][-1].rows)))
        placed = set()
        for chain, stretch in pairs:
            if id(stretch) not in placed and id(chain[-1]) not in placed:
                chain.append(stretch)
                placed.add(id(stretch))
        chains += [[stretch] for stretch in starting if id(stretch) not in placed]
    return chains


def _can_follow(new: Stretch, old: Stretch, cases: Cases) -> bool:
    same_hardware = (new.setup.hardware, new.setup.host) == (old.setup.hardware, old.setup.host)
    same_machine = same_hardware or not new.machines.isdisjoint(old.machines)
    return new.setup != old.setup and (same_machine or _takes_over_import(new, old, cases))


def _takes_over_import(new: Stretch, old: Stretch, cases: Cases) -> bool:
    """We now measure tests whose history came from pytest-benchmark, wherever that ran."""
    was_imported, is_imported = (each.setup.env_name.startswith(PYTEST_BENCHMARK_ENV) for each in (old, new))
    if is_imported or not was_imported:
        return False
    before, after = (np.unique(np.concatenate([run.case_ids for run in each.runs])) for each in (old, new))
    return not {cases[number][0] for number in before}.isdisjoint(cases[number][0] for number in after)


def _named(chains: list[list[Stretch]]) -> list[LanePlan]:
    """An id comes from a lane's first run, so that new results don't change it. A label tells of its newest."""
    plans: list[LanePlan] = []
    labels = [_label(chain) for chain in chains]
    for chain, label in zip(chains, labels, strict=True):
        first = chain[0].runs[0]
        slug = re.sub(r"[^a-z0-9.]+", "-", f"{first.machine}-{first.header.env_name}".lower())[:_LONGEST_SLUG]
        origin = first.machine, first.header.env_name, first.header.params.get("cpu")
        digest = hashlib.sha256(ascii(origin).encode()).hexdigest()[:6]
        if labels.count(label) > 1:
            label += f" · {dict(chain[-1].setup.hardware).get('CPU', first.machine)}"
        name = _unused(f"{slug.strip('-.') or 'lane'}-{digest}", {plan.id for plan in plans}, "{}-{}")
        plans.append(LanePlan(name, _unused(label, {plan.label for plan in plans}, "{} ({})"), chain))
    return plans


def _label(chain: list[Stretch]) -> str:
    newest = chain[-1].runs[-1]
    others = len({machine for stretch in chain for machine in stretch.machines}) - 1
    hosts = f"{newest.machine} and {others} more" if others else newest.machine
    return f"{hosts} · {newest.header.env_name}"


def _unused(name: str, taken: set[str], pattern: str) -> str:
    candidates = [name, *(pattern.format(name, number) for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """Such as "Python 3.11 → 3.12". asv writes an unpinned requirement as an empty string."""
    return [
        f"{name} {before.get(name, 'none') or 'any'} → {after.get(name, 'none') or 'any'}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
