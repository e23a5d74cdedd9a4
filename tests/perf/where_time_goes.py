"""Where a command's wall time goes: python /path/to/tests/perf/where_time_goes.py compare BASE HEAD [OPTIONS]"""

import functools
import sys
import threading
import time
from collections import Counter

from mlperf_track.cli import main
from mlperf_track.explain import pair
from mlperf_track.measure import local, process, prover, rounds, sampling, side
from mlperf_track.measure.envs import building, managed

seconds = Counter()
phases = ["other"]
since = time.monotonic()
WHOLE = {"environment", "listing the cases", "tracing", "explaining", "single values"}  # with all that they call


def enter(phase):
    global since
    seconds[phases[-1]] += time.monotonic() - since
    since = time.monotonic()
    if phase is None:
        phases.pop()
    else:
        phases.append(phases[-1] if phases[-1] in WHOLE and phase != "environment" else phase)


def count(owner, name, phase):
    """`phase` is a name, or gives one from the call's first argument."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def counted(*arguments, **keywords):
        if threading.current_thread() is not threading.main_thread():
            return function(*arguments, **keywords)
        enter(phase if isinstance(phase, str) else phase(arguments[0]))
        try:
            return function(*arguments, **keywords)
        finally:
            enter(None)

    setattr(owner, name, counted)


count(managed.ManagedEnvironment, "_holding", "environment")
count(building.Builder, "wheel", "environment")
count(local.LocalExecutor, "discover", "listing the cases")
count(prover.Prover, "_records", "tracing")
count(prover.Prover, "_prove", "tracing")
count(sampling, "measure", "single values")
count(pair, "_examine", "explaining")
count(side.Side, "ready", "setup")
count(side.Side, "receive", lambda own: "import" if phases[-1] == "setup" and own._kept_for is None else phases[-1])
count(rounds, "warm_up", "warm-up")
count(rounds, "_timed", "samples")
count(side.Side, "finish", "teardown")
count(process.WorkerProcess, "stop", "teardown")

if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    finally:
        enter("other")
        total = sum(seconds.values())
        shares = (f"{phase} {spent:.1f} s ({spent / total:.0%})" for phase, spent in seconds.most_common())
        print(f"{total:.0f} s: {', '.join(shares)}", file=sys.stderr)
