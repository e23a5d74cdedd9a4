"""The history and suite that the last release measured. Any edit changes hashes and versions, and orphans its files."""

from tests import toy

SUITE = """
    import toy

    def time_work(): toy.work()
    def time_hangs(): toy.hangs()
    time_hangs.timeout = 1.5

    def track_size(): return toy.SIZE
    track_size.unit = "bytes"
    def track_steady(): return 1
    def track_breaks(): return 1 / toy.DIVISOR

    class Never:
        def setup(self): raise NotImplementedError("no such device")
        def track_call(self): return 1

    for each in (time_work, track_size, track_steady, track_breaks): each.shares_process = True
"""


def _revision(work, size, hangs=0.001, divisor=1):
    return toy.sleeping(work=work, hangs=hangs) + f"SIZE, DIVISOR = {size}, {divisor}\n"


REVISIONS = [
    _revision(0.002, 100),
    {"README.md": "Only words."},
    _revision(0.02, 100),
    _revision(0.02, 130),
    _revision(0.02, 130),
    _revision(0.02, 130, hangs=600, divisor=0),
]
