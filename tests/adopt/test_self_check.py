"""Only the plumbing: whether a verdict is reached in time depends on the machine."""

import json

from click.testing import CliRunner

from mlperf_track.adopt import bundled, self_check
from mlperf_track.adopt.checks import Outcome
from mlperf_track.cli.group import main

WORKLOAD = """
import os

class Work:
    def setup(self):
        {}

    def time_first(self): pass
    def time_second(self): pass
"""
SETUPS = {
    "offline": "assert os.environ['HF_HUB_OFFLINE'] == '1'",
    "absent": "raise NotImplementedError('its model is not cached')",
    "broken": "raise ValueError('no kernel')",
}


def test_each_check_gets_a_result_and_a_failure_exits_1(tmp_path, monkeypatch):
    suite = tmp_path / "bundle/benchmarks"
    suite.mkdir(parents=True)
    (suite / "__init__.py").touch()
    for name, setup in SETUPS.items():
        (suite / f"{name}.py").write_text(WORKLOAD.format(setup))
    (tmp_path / "asv.conf.json").write_text("not even read")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bundled, "bundle_folder", lambda: suite.parent)
    monkeypatch.setattr(self_check, "_devices", lambda: ["cpu"])
    monkeypatch.setattr(self_check, "COMPARE_SECONDS", 1.5)
    result = CliRunner().invoke(main, ["doctor", "--self-check", "--format", "json"], catch_exceptions=False)
    found = {each["name"]: each for each in json.loads(result.stdout)["results"]}
    assert list(found) == ["unchanged work", "10% more work", "asynchronous work", "absent", "broken", "offline"]
    assert [found[name]["status"] for name in SETUPS] == ["pass", "skip", "fail"]
    assert "no kernel" in found["broken"]["detail"]
    assert result.exit_code == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["asv.conf.json", "bundle"]


def test_a_skip_is_no_failure(monkeypatch):
    outcomes = [Outcome("cpu", "a", "pass", "fine"), Outcome("cuda", "b", "skip", "absent")]
    monkeypatch.setattr(self_check, "self_check", lambda: iter(outcomes))
    result = CliRunner().invoke(main, ["doctor", "--self-check"], catch_exceptions=False)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1] == "1 passed, 0 failed, 1 skipped."
