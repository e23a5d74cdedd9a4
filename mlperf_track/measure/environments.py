"""The environments that a project is measured in."""

from mlperf_track.measure.envs.base import Environment, ExpectedModule, Installation
from mlperf_track.measure.envs.existing import ExistingEnvironment
from mlperf_track.measure.envs.managed import ManagedEnvironment
from mlperf_track.project import Project

__all__ = ["Environment", "ExpectedModule", "Installation", "environments"]


def environments(project: Project) -> list[Environment]:
    """One for each entry of asv's matrix."""
    from mlperf_track.measure.envs.matrix import specs  # imports asv

    return [
        ExistingEnvironment(project, spec) if spec.tool == "existing" else ManagedEnvironment(project, spec)
        for spec in specs(project)
    ]
