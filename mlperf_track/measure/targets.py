"""What the project's config and triage say about the cases to measure."""

from collections.abc import Sequence
from dataclasses import replace

from mlperf_track.measure.suite import Target
from mlperf_track.model.benchmarks import Benchmark
from mlperf_track.model.settings import Config
from mlperf_track.store.triage import load_decisions


def unmuted(config: Config, targets: Sequence[Target]) -> list[Target]:
    decisions = load_decisions(config)
    return [target for target in targets if not decisions.mutes(target.case.label)]


def directed(config: Config, target: Target) -> Target:
    """With the config's direction, which goes before the benchmark's own."""
    higher = config.settings.higher_is_better_for(target.case.label)
    if higher is None:
        return target
    return replace(target, benchmark=Benchmark({**target.benchmark.entry, "higher_is_better": higher}))
