"""The Kaldi workloads, on a real Kaldi."""

import math
import os
import shutil
import subprocess
import sys
import wave
from array import array
from pathlib import Path

import pytest

from benchmarks.harness import Workload
from benchmarks.kaldi import cudamatrix, recognition
from benchmarks.kaldi._compiler import compiled
from benchmarks.kaldi._installation import KaldiError, find
from benchmarks.kaldi._models import VARIABLE, checked_recognizer
from benchmarks.kaldi._recognizer import Recognizer, read_table
from benchmarks.kaldi._shim import load_shim
from benchmarks.kaldi._training import trained_model

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", autouse=True)
def kaldi():
    try:
        return find()
    except NotImplementedError as reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(reason))


@pytest.fixture
def set_up(monkeypatch):
    monkeypatch.setenv("MLPERF_TRACK_SIZE", "full")
    monkeypatch.delenv(VARIABLE, raising=False)

    def prepared(workload, *params):
        case = workload()
        case.setup(*params)
        return case

    yield prepared
    Workload().teardown()
    Workload.release()


@pytest.fixture
def model(kaldi, tmp_path):
    """A user's model folder, with two utterances."""
    folder = shutil.copytree(trained_model(kaldi), tmp_path / "my model, v2")
    for name in ("wav.scp", "text"):
        (folder / name).write_text("".join((folder / name).read_text().splitlines(keepends=True)[:2]))
    return folder


def in_new_process(code, **variables):
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env={**os.environ, **variables}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize("multiple", [1, 2, 4, 8, 16, 32])
def test_each_resize_call_allocates_what_its_picks_imply(set_up, multiple):
    case = set_up(cudamatrix.CuMatrix, "cpu", multiple)
    assert len(case.rows) == 256
    assert set(case.rows) == set(case.columns) == {k * k * multiple for k in range(1, 11)}
    # Every other pick of a matrix sizes it.
    floats = sum(math.ceil(case.picks.count(i) / 2) * case.rows[i] * case.columns[i] for i in range(256))
    assert [case.time_resize("cpu", multiple) for _ in range(2)] == [floats, floats]
    assert case.time_resize.ops == len(case.picks)


def test_the_vector_holds_the_primes(set_up):
    assert set_up(cudamatrix.CuVector, "cpu").time_build_and_index("cpu") == [3, 5, 7, 11, 13]


@pytest.mark.parametrize("index", [5, -1, 2**31 - 1])
def test_an_index_out_of_range_raises(kaldi, index):
    with pytest.raises(IndexError, match=f"index {index} is out of range for size 5"):
        load_shim(kaldi, "cpu").build_and_index(cudamatrix.PRIMES, [index])


def test_a_failed_allocation_is_an_exception_and_the_shim_goes_on(kaldi):
    shim = load_shim(kaldi, "cpu")
    side = array("i", [10**9])
    with pytest.raises(KaldiError, match="bad_alloc"):
        shim.resize_matrices(side, side, array("i", [0]))
    assert shim.build_and_index([2.5], [0]) == [2.5]


def test_a_process_keeps_to_one_device(kaldi):
    load_shim(kaldi, "cpu")
    with pytest.raises(KaldiError, match="new process"):
        load_shim(kaldi, "cuda")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("mode", cudamatrix.CuDevice.axes["mode"])
def test_the_device_lifecycle_sums_right_in_every_mode(set_up, capsys, device, mode):
    try:
        case = set_up(cudamatrix.CuDevice, device, mode)
    except NotImplementedError as reason:
        pytest.skip(str(reason))
    assert case.time_lifecycle(device, mode) == 4 * sum(side * side for side in range(1, 101))
    assert ("[cudevice profile]" in capsys.readouterr().err) == (mode == "profiled")


def test_its_version_is_recorded():
    assert os.environ["MLPERF_TRACK_FACT_KALDI"].startswith("5.")


def test_a_build_without_cuda_says_how_to_get_one(kaldi, monkeypatch):
    if kaldi.has_cuda:
        pytest.skip("this Kaldi has CUDA")
    monkeypatch.setenv("KALDI_ROOT", str(kaldi.root))
    with pytest.raises(NotImplementedError, match="--cuda"):
        find("cuda")


def test_recognition_gets_every_word_of_unseen_audio(kaldi, set_up):
    case = set_up(recognition.Recognition, "cpu", "tones")
    heard = case.time_recognize("cpu", "tones")
    assert heard == read_table(trained_model(kaldi) / "text")
    assert len(set(heard.values())) == 32
    assert case.recognizer.audio_seconds() == pytest.approx(96)
    assert case.track_real_time_factor("cpu", "tones") > 0


def test_training_from_nothing_gives_a_model_that_passes_its_check(kaldi, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache, with spaces"))
    monkeypatch.delenv(VARIABLE, raising=False)
    checked_recognizer(kaldi, "cpu")
    text = trained_model(kaldi) / "text"
    assert text.is_relative_to(tmp_path)
    text.write_text(text.read_text().replace("test000 ", "test000 word1 "))
    with pytest.raises(KaldiError, match=r"Kaldi heard .* in test000"):
        checked_recognizer(kaldi, "cpu")


def test_a_configured_model_is_its_own_series_with_its_own_count(model):
    code = """
from benchmarks.kaldi.recognition import Recognition
case, params = Recognition(), ("cpu", Recognition.params[1][0])
case.setup(*params)
print((params[1], case.time_recognize.ops, case.time_recognize(*params)))
"""
    before = sorted(model.rglob("*"))
    assert in_new_process(code, **{VARIABLE: str(model)}) == repr(("own:my model, v2", 2, read_table(model / "text")))
    assert sorted(model.rglob("*")) == before


def test_audio_may_be_piped_and_tables_saved_on_windows(kaldi, model):
    audio = read_table(model / "wav.scp")
    (model / "wav.scp").write_text("".join(f"{key}\tcat {file} |\n\n" for key, file in audio.items()))
    for name in ("wav.scp", "words.txt"):
        (model / name).write_text((model / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Recognizer(kaldi, model, "cpu").recognize() == read_table(model / "text")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("HCLG.fst", None, "lacks HCLG.fst"),
        ("final.mdl", "not a model", "nnet3-latgen-faster-batch failed .*ERROR"),
        ("words.txt", "<eps> 0", r"words.txt lacks word \d+"),
        ("wav.scp", "", "lists no audio"),
        ("wav.scp", "a test/test000.wav\na test/test001.wav", "line 2: a is listed twice"),
        ("wav.scp", "a test/test000.wav\nb gone.wav", "gone.wav"),
        ("conf/ivector_extractor.conf", None, "expects i-vectors"),
        ("conf/mfcc.conf", "--sample-frequency=8000", "16000"),
    ],
)
def test_a_broken_model_folder_fails_with_the_cause(kaldi, model, name, content, message):
    if content is None:
        (model / name).unlink()
    else:
        (model / name).write_text(content)
    with pytest.raises(KaldiError, match=message):
        Recognizer(kaldi, model, "cpu").recognize()


def test_an_utterance_that_kaldi_drops_fails_the_case(kaldi, model):
    with wave.open(str(model / "test/test001.wav"), "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))  # the model's rate is 16 kHz
        audio.writeframes(bytes(16_000))
    with pytest.raises(KaldiError, match=r"dropped 1 .* test001"):
        Recognizer(kaldi, model, "cpu").recognize()


def test_a_relative_model_path_is_refused(kaldi, monkeypatch):
    monkeypatch.setenv(VARIABLE, "models/mine")
    with pytest.raises(KaldiError, match="absolute path"):
        checked_recognizer(kaldi, "cpu")


def test_a_source_tree_layout_works(kaldi, tmp_path):
    if not (kaldi.root / "include/kaldi").is_dir() or kaldi.has_cuda:
        pytest.skip("rearranges a CPU build that is installed in a prefix")
    tree = tmp_path / "my kaldi"
    links = {f"src/{folder.name}": folder for folder in (kaldi.root / "include/kaldi").iterdir()}
    links |= {"src/nnet3bin": kaldi.root / "bin", "src/lib": kaldi.library_folder, "tools/openfst": kaldi.root}
    for name, target in links.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).symlink_to(target)
    code = """
from benchmarks.kaldi.cudamatrix import CuVector
case = CuVector()
case.setup("cpu")
print(case.time_build_and_index("cpu"))
"""
    assert in_new_process(code, KALDI_ROOT=str(tree), XDG_CACHE_HOME=str(tmp_path)) == "[3.0, 5.0, 7.0, 11.0, 13.0]"


def test_a_missing_compiler_skips_and_a_failing_one_fails(kaldi, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXXFLAGS", "-include no-such-header.h")
    with pytest.raises(KaldiError, match=r"no-such-header\.h"):
        compiled(kaldi, "shim.cc")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(NotImplementedError, match="set CXX"):
        compiled(kaldi, "shim.cc")
