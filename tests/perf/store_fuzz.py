"""Feed damaged files of every kind to our parsers, and count the tracebacks.

python -m tests.perf.store_fuzz [VARIANTS] [SEED]
"""

import logging
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.store.fuzzing import sample_project, try_variant


def main(variants=20_000, seed=0):
    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)
    outcomes, seen = Counter(), set()
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample")
        names = sample_project(sample)
        for number in range(variants):
            name = names[number % len(names)]
            try:
                refused = try_variant(sample, name, Path(folder, "scratch"), random.Random(f"{seed} {number}"))
                outcomes["refused" if refused else "used"] += 1
            except Exception as error:
                outcomes["tracebacks"] += 1
                place = tuple(frame.lineno for frame in traceback.extract_tb(error.__traceback__))
                if place not in seen:
                    seen.add(place)
                    print(f"variant {number} of {name}:", *traceback.format_exception(error, limit=-3), sep="\n")
    print(f"{variants:,} variants of {len(names)} files: {dict(outcomes)}")
    return 1 if outcomes["tracebacks"] else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
