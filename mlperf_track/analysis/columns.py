"""Which series each stored case and version belongs to: renames, units, directions and selection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlperf_track.model.benchmarks import Case, Selection
from mlperf_track.model.series import Series
from mlperf_track.model.settings import Settings
from mlperf_track.model.units import SECONDS, direction_of
from mlperf_track.store.catalog import Catalog
from mlperf_track.store.config import nearest_hint
from mlperf_track.store.runs import VersionedCase
from mlperf_track.store.triage import Decisions

NOT_SELECTED = -1
ANY_VERSION = -1


@dataclass(frozen=True)
class Columns:
    """The arrays have one entry for each of `cases`."""

    cases: Sequence[VersionedCase]
    series: list[Series]  # sorted by name, and then as the suite lists its cases
    column: NDArray[np.intp]  # the index in `series`, or NOT_SELECTED
    version: NDArray[np.intp]  # equal numbers are equal versions; ANY_VERSION matches all
    origin: NDArray[np.intp]  # 0 for a case under its present name, else a number for the old one
    ops: NDArray[np.float64]  # operations per call, for timings; else 1
    warnings: list[str]


def assign_columns(
    versioned: Sequence[VersionedCase], catalog: Catalog, settings: Settings, selection: Selection, decisions: Decisions
) -> Columns:
    cases = dict.fromkeys(case for case, _ in versioned)
    present, warnings = _renamed(list(cases), settings.renames, catalog)
    selection = selection.among(present.values())
    meanings = [catalog.meaning(case, version) for case, version in versioned]
    # Values in two units are never one series.
    keys = [(present[case], meaning.unit) for (case, _), meaning in zip(versioned, meanings, strict=True)]
    series = []
    for (case, unit), stored in dict(zip(keys, meanings, strict=True)).items():
        newest = catalog.meaning(case, catalog.listed_version(case)) if catalog.knows(case.name) else stored
        meaning = newest if newest.unit == unit else stored
        if selection.admits(case, meaning.device):
            preference = settings.higher_is_better_for(case.label)
            series.append(
                Series(
                    case,
                    meaning.param_names,
                    unit,
                    direction_of(unit, meaning.higher_is_better if preference is None else preference),
                    code=catalog.code(case.name),
                    shortest=catalog.shortest(case.name),
                    removed=catalog.is_removed(case, unit),
                    muted=decisions.mutes(case.label),
                )
            )
    series.sort(key=lambda one: (one.case.name, not one.removed, catalog.position(one.case), one.case.params, one.unit))
    index = {(one.case, one.unit): number for number, one in enumerate(series)}
    versions = {version: number for number, version in enumerate(dict.fromkeys(version for _, version in versioned))}
    versions[None] = ANY_VERSION
    origins = {case: 0 if present[case] == case else number for number, case in enumerate(cases, 1)}
    return Columns(
        versioned,
        series,
        np.array([index.get(key, NOT_SELECTED) for key in keys], np.intp),
        np.array([versions[version] for _, version in versioned], np.intp),
        np.array([origins[case] for case, _ in versioned], np.intp),
        np.array([meaning.ops if meaning.unit == SECONDS else 1 for meaning in meanings], np.float64),
        warnings,
    )


def _renamed(cases: list[Case], renames: Mapping[str, str], catalog: Catalog) -> tuple[dict[Case, Case], list[str]]:
    """Each case under its present name. A rename of a label goes before one of a whole benchmark."""
    if not renames or not cases:
        return {case: case for case in cases}, []
    by_label = {case.label: case for case in cases}
    used = set()

    def follow(case: Case) -> Case:
        for _ in renames:  # a chain can't be longer
            key = case.label if case.label in renames else case.name
            new = renames.get(key)
            # "a" → "a(64)" is about the case without parameters, not about the benchmark's other cases.
            if new is None or (key != case.label and new.endswith(")")):
                break
            used.add(key)
            case = (by_label.get(new) or _parse_label(new)) if key == case.label else Case(new, case.params)
        return case

    present = {case: follow(case) for case in cases}
    names = {*by_label, *(case.name for case in cases)}
    unknown = [old for old in renames if old not in used]
    targets = {case for old, case in present.items() if case != old}
    unknown += sorted(case.label for case in targets if case.name not in names and not catalog.knows(case.name))
    return present, [f"'renames' names {name!r}, which has no results: {nearest_hint(name, names)}" for name in unknown]


def _parse_label(label: str) -> Case:
    name, bracket, params = label.partition("(")
    return Case(name, tuple(params.removesuffix(")").split(", "))) if bracket else Case(name)
