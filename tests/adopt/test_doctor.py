import json
import os

import pytest
from click.testing import CliRunner

from mlperf_track.adopt.noise import settings_checks
from mlperf_track.cli.group import main
from mlperf_track.measure.system import gpus


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KALDI_ROOT", raising=False)


def doctor(*options):
    result = CliRunner().invoke(main, ["doctor", *options], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def checks():
    return {check["name"]: check for check in json.loads(doctor("--format", "json"))["checks"]}


def test_an_empty_folder_gets_every_topic_and_stays_empty(tmp_path):
    found = checks()
    assert {"Devices", "Frameworks", "Kaldi", "Noise"} <= {check["topic"] for check in found.values()}
    assert found["config"]["remedy"] == "mlperf-track init"
    assert "install.py" in found["Kaldi"]["remedy"]
    assert "a run installs" in found["torch"]["finding"]
    assert "→ mlperf-track init" in doctor()
    assert "| Project | config |" in doctor("--format", "markdown")
    assert not list(tmp_path.iterdir())


def test_faults_are_findings_and_hide_nothing_else(tmp_path, monkeypatch):
    (tmp_path / "asv.conf.json").write_text('{"pythons": 3}')
    monkeypatch.setenv("KALDI_ROOT", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    found = checks()
    assert "'pythons' must be a list" in found["config"]["finding"]
    assert "is not a Kaldi" in found["Kaldi"]["finding"]
    assert found["C++ compiler"]["remedy"]
    assert "cpu" in found


def test_an_existing_environment_needs_the_frameworks_in_this_python(tmp_path):
    config = {"environment_type": "existing", "mlperf_track": {"pins": "pins.txt"}}
    (tmp_path / "asv.conf.json").write_text(json.dumps(config))
    (tmp_path / "pins.txt").write_text("numpy\nabsent-framework>=2\nelsewhere; python_version < '3'\n")
    found = checks()
    assert not found["numpy"]["remedy"]
    assert found["absent-framework"]["remedy"] == "pip install 'absent-framework>=2'"
    assert "elsewhere" not in found
    assert "no __init__.py" in found["suite"]["finding"]


@pytest.mark.parametrize(("driver", "is_old"), [("575.57.08", True), ("580.65.06", False), ("1000.1", False)])
def test_a_driver_too_old_for_torch_is_named(tmp_path, monkeypatch, request, driver, is_old):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho 'NVIDIA H100, {driver}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    gpus.cache_clear()
    request.addfinalizer(gpus.cache_clear)
    cuda = checks()["cuda"]
    assert cuda["finding"] == f"NVIDIA H100, driver {driver}"
    assert ("580 or newer" in cuda["remedy"]) == is_old


def test_pins_that_mix_cuda_versions_are_named(tmp_path):
    (tmp_path / "asv.conf.json").write_text(json.dumps({"mlperf_track": {"pins": "pins.txt"}}))
    (tmp_path / "pins.txt").write_text("torch\ntensorflow[and-cuda]\n")
    assert "without torch" in checks()["CUDA"]["remedy"]


@pytest.mark.parametrize(
    ("file", "quiet", "noisy", "remedy"),
    [
        ("sys/devices/system/cpu/cpu3/cpufreq/scaling_governor", "performance", "powersave", "cpupower"),
        ("sys/devices/system/cpu/intel_pstate/no_turbo", "1", "0", "echo 1 |"),
        ("sys/devices/system/cpu/cpufreq/boost", "0", "1", "echo 0 |"),
        ("sys/devices/system/cpu/smt/control", "notsupported", "on", "echo off |"),
        ("sys/class/power_supply/BAT0/status", "Full", "Discharging", "Plug"),
        ("proc/cpuinfo", "flags : fpu", "flags : fpu hypervisor", "bare metal"),
        ("sys/fs/cgroup/cpu.max", "max 100000", "150000 100000", "--cpuset-cpus"),
    ],
)
def test_only_a_noisy_setting_gets_its_remedy(tmp_path, file, quiet, noisy, remedy):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{quiet}\n")
    assert not any(check.remedy for check in settings_checks(tmp_path))
    (tmp_path / file).write_text(f"{noisy}\n")
    (check,) = settings_checks(tmp_path)
    assert remedy in check.remedy
