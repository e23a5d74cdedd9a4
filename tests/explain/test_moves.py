import random

from packaging.requirements import Requirement

from mlperf_track.explain.moves import Package, ordered_groups


def packages(**given):
    return {name: Package(version, list(map(Requirement, needs))) for name, (version, *needs) in given.items()}


def test_packages_that_pin_each_other_move_together_and_the_others_before_what_they_require():
    before = packages(model=["1", "core==1"], core=["1"], frame=["1", "array"], array=["1"])
    after = packages(model=["2", "core==2"], core=["2"], frame=["2", "array", "zone"], array=["2"], zone=["1"])
    assert ordered_groups(sorted(after), before, after) == [("zone",), ("frame",), ("model", "core"), ("array",)]


def test_every_set_on_the_way_meets_all_requirements():
    names = [f"p{number}" for number in range(12)]
    for seed in range(100):
        chance = random.Random(seed)
        sides = []
        for version, specifiers in {"1": ["", "<2", "==1"], "2": ["", ">=2", "==2"]}.items():
            present = chance.sample(names, 10)
            needs = {
                name: [other + chance.choice(specifiers) for other in chance.sample(present, 1)] for name in present
            }
            sides.append(packages(**{name: [version, *needs[name]] for name in present}))
        before, after = sides
        now = dict(before)
        for group in ordered_groups(sorted({*before, *after}), before, after):
            now = {name: each for name, each in now.items() if name not in group}
            now |= {name: after[name] for name in group if name in after}
            assert all(now[need.name].version in need.specifier for each in now.values() for need in each.requires)
        assert now == after
