"""Installing, finding and caching: all that must work on a machine without Kaldi."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.kaldi import cudamatrix, install, recognition
from benchmarks.kaldi._cache import built_once
from benchmarks.kaldi._installation import KaldiError, find
from benchmarks.kaldi._models import VARIABLE, utterance_count


@pytest.fixture(autouse=True)
def without_kaldi(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KALDI_ROOT", raising=False)


def run_installer(folder):
    environment = {**os.environ, "PATH": str(folder)}
    return subprocess.run([sys.executable, install.__file__], env=environment, capture_output=True, text=True)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def write_client(folder, status):
    """A package client that records its arguments and lays out an empty prefix."""
    layout = f'/bin/mkdir -p "{install.prefix(cuda=False)}/include/kaldi"'
    write_program(folder / "mamba", f'echo "$@" >> "{folder}/calls"\n{layout}\nexit {status}')


@pytest.mark.parametrize(
    ("workload", "params"),
    [(cudamatrix.CuMatrix, ["cpu", 1]), (cudamatrix.CuVector, ["cpu"]), (recognition.Recognition, ["cpu", "tones"])],
)
def test_cases_skip_with_the_remedy(workload, params):
    with pytest.raises(NotImplementedError, match=r"make kaldi.*KALDI_ROOT"):
        workload().setup(*params)


def test_a_wrong_kaldi_root_fails_instead_of_skipping(monkeypatch, tmp_path):
    monkeypatch.setenv("KALDI_ROOT", str(tmp_path))
    with pytest.raises(KaldiError, match="is not a Kaldi"):
        find()


def test_a_missing_model_folder_does_not_stop_discovery(monkeypatch, tmp_path):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "gone"))
    assert utterance_count() == 1


def test_the_installer_says_what_it_needs(tmp_path):
    result = run_installer(tmp_path)
    assert result.returncode == 1
    assert "Install micromamba" in result.stderr


def test_a_failed_installation_is_not_used_and_a_whole_one_is_not_repeated(tmp_path):
    write_client(tmp_path, status=1)
    assert run_installer(tmp_path).returncode == 1
    with pytest.raises(NotImplementedError):
        find()
    write_client(tmp_path, status=0)
    assert [run_installer(tmp_path).returncode for _ in range(2)] == [0, 0]
    write_program(install.prefix(cuda=False) / "bin/copy-vector", "")
    assert find().root == install.prefix(cuda=False).resolve()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == 2
    assert "--override-channels --channel conda-forge kaldi=" in calls[-1]


def test_the_solvers_error_is_shown_with_its_cause(tmp_path):
    write_program(tmp_path / "micromamba", 'echo "__cuda =* *, which is missing on the system."; exit 1')
    message = run_installer(tmp_path).stderr
    assert "which is missing on the system" in message
    assert "needs an NVIDIA driver" in message


def test_kaldis_version_and_gpu_are_recorded_from_its_log(tmp_path, monkeypatch):
    (tmp_path / "include/kaldi").mkdir(parents=True)
    logs = {
        "cuda-compiled": "",
        "copy-vector": "LOG (copy-vector[5.5.9~1-abc]:main():copy-vector.cc:90) Copied 0 vectors.",
        "cuda-gpu-available": "LOG ([5.5]:FinalizeActiveGpu():x.cc:1) The active GPU is [0]: A100 PCIe\tfree:1M",
    }
    for name, log in logs.items():
        write_program(tmp_path / "bin" / name, f"echo '{log}' >&2")
    monkeypatch.setattr(os, "environ", {**os.environ, "KALDI_ROOT": str(tmp_path), "CUDA_VISIBLE_DEVICES": "3"})
    find("cuda")
    assert os.environ["MLPERF_TRACK_FACT_KALDI"] == "5.5.9~1-abc"
    assert os.environ["MLPERF_TRACK_FACT_KALDI_GPU"] == "A100 PCIe (device 3)"


def test_concurrent_users_share_one_whole_build():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "product").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        products = list(pool.map(lambda _: (built_once("thing", "recipe", build) / "product").read_text(), range(4)))
    assert products == ["whole"] * 4
    assert len(builds) == 1


def test_a_failed_build_leaves_nothing_in_the_next_one():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        built_once("thing", "recipe", fail)
    folder = built_once("thing", "recipe", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]
    assert built_once("thing", "another recipe", lambda folder: None) != folder
