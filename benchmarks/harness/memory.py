"""This process's allocator and its peak resident memory."""

import sys
from pathlib import Path


def settle_allocator() -> None:
    """Put malloc in the state that it reaches in any long job, whatever ran before.

    glibc maps fresh pages for each large block until a block that large has been freed, up to 32 MiB.
    """
    bytes(31 * 2**20)


def reset_host_peak() -> None:
    """Forget earlier peaks, such as a model's download, where the system allows it."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def host_peak() -> int:
    if sys.platform == "linux":
        # ru_maxrss, which asv's peakmem_ reads, starts from the parent's peak and can't be reset.
        fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        return int(fields["VmHWM"].split()[0]) * 1024
    from asv_runner.benchmarks._maxrss import get_maxrss

    return int(get_maxrss())
