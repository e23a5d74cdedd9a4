"""Two lock files, between which many packages moved."""

import json
import math
import re

import pytest

from tests import package_index
from tests.blame.library import FAST, SLOW, folder_with, source

IDLE = [f"idle{letter}" for letter in "abcdefghijklmnopqrstuv"]
HOARDING = "def hoard():\n    return len(b'x' * 60_000_000)\n\ndef work():\n    return hoard()\n"


@pytest.fixture(scope="module")
def index():
    with pytest.MonkeyPatch.context() as patch, package_index.serving(patch) as index:
        yield index


def test_the_one_package_of_many_is_found_in_few_comparisons_and_then_its_release(tmp_path, index):
    for version in ("1", "2"):
        for name in IDLE:
            index.publish(name, version)
        index.publish("strict", version, requires=[f"idlea=={version}"])
    for version, seconds in {"1.0": FAST, "1.1": FAST, "1.2": SLOW, "2.0": SLOW}.items():
        index.publish("idlem_tool", version, source(seconds))
    index.packages["idlem-tool"] = index.packages.pop("idlem_tool")
    old, new = ("".join(f"{name}=={version}\n" for name in [*IDLE, "strict", "idlem_tool"]) for version in (1, 2))
    project = folder_with(
        tmp_path / "work", "import idlem_tool\nidlem_tool.work()\n", **{"old.txt": old, "new.txt": new}
    )
    done = project.track("blame", "repro.py", "--good", "old.txt", "--bad", "new.txt", "--format", "json")
    (culprit,) = json.loads(done.stdout)["culprits"]
    assert (culprit["package"], culprit["release"], culprit["commit"]) == ("idlem-tool", "1.2", None)
    assert "24 packages that moved, in 23 groups" in done.stderr
    assert len(set(re.findall("Comparing those .*: ", done.stderr))) <= math.ceil(math.log2(23)) + 2


def test_a_slower_import_names_its_modules_and_a_larger_peak_its_allocation(tmp_path, index):
    index.publish("heavy", "1", "import heavy.inner", files={"heavy/inner.py": "import time\ntime.sleep(0.1)"})
    index.publish("grown", "1", "def work():\n    return 60_000_000\n")
    index.publish("grown", "2", f"import heavy\n{HOARDING}", requires=["heavy"])
    project = folder_with(tmp_path / "work", "import grown\n%time grown.work()\n")
    culprits = project.json("blame", "repro.py", "grown", "1..2", "--memory")["culprits"]
    by_kind = {(each["line"], each["unit"]): each for each in culprits}
    slower_import, larger_peak = by_kind[1, "seconds"], by_kind[2, "bytes"]
    assert culprits[0]["line"] == 2
    assert slower_import["package"] == "grown"
    assert (slower_import["modules"][0]["name"], slower_import["modules"][0]["place"]) == ("heavy", "imported by grown")
    allocation = larger_peak["allocations"][0]
    assert (allocation["name"], allocation["place"]) == ("hoard", "grown/__init__.py:4")
    assert allocation["after"] == pytest.approx(60e6, rel=0.01)
