"""How often `explain` ranks the slowed function first, and whether it names any in unchanged code.

python -m tests.perf.explain_accuracy [OPTIONS OF explain]
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests import toy
from tests.perf.trials import note, tally

FUNCTIONS = {
    "parse": "    total = 0\n    for i in range({size} * 20):\n        total ^= i\n    return total >= 0\n",
    "encode": "    return len([str(i) for i in range({size} * 10)]) > 0\n",
    "shuffle": "    return bool(sorted(str(i * 7919 % 1000) for i in range({size} * 4)))\n",
    "lookup": "    seen = {{}}\n    for i in range({size} * 10):\n        seen[i] = seen.get(i, 0)\n    return True\n",
    "reduce": "    return sum(range({size} * 50)) > 0\n",
}
SIZE = 1000
SLOWDOWN = 1.3
COMMITS = 20
UNCHANGED_EVERY = 4


def source(sizes, rng):
    """In a new order each time, so that every function's lines move."""
    names = rng.sample(list(FUNCTIONS), len(FUNCTIONS))
    bodies = [f"def {name}():\n" + FUNCTIONS[name].format(size=sizes[name]) for name in names]
    return "\n\n".join([*bodies, f"def work():\n    return [{', '.join(f'{name}()' for name in FUNCTIONS)}]\n"])


def main(options):
    rng = random.Random(0)
    sizes = dict.fromkeys(FUNCTIONS, SIZE)
    revisions, slowed = [source(sizes, rng)], []
    for number in range(COMMITS):
        name = list(FUNCTIONS)[number % len(FUNCTIONS)]
        sizes[name] = round(sizes[name] * SLOWDOWN)
        for each in [name] if number % UNCHANGED_EVERY else [name, None]:
            revisions.append(source(sizes, rng))
            slowed.append(each)
    changed, unchanged = Counter(), Counter()
    with tempfile.TemporaryDirectory() as root:
        project = toy.project(Path(root), revisions)
        for commit, name in zip(project.hashes[1:], slowed, strict=True):
            (result,) = project.json("explain", commit, *options)["results"]
            named = [function["name"] for function in result["functions"]]
            note(f"{name}: {named}, {result['verdict']}, share {result['explained_share']}")
            if name is None:
                unchanged["named a function" if named else "named none"] += 1
            else:
                changed["alone" if named == [name] else "first" if named[:1] == [name] else "missed"] += 1
    tally("One of five functions 30% slower", changed)
    tally("Unchanged code", unchanged)


if __name__ == "__main__":
    main(sys.argv[1:])
