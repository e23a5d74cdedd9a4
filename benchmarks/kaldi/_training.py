"""Trains a small, real model with Kaldi's programs, and lays it out as a user's own would be."""

from __future__ import annotations

import functools
import math
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from ._cache import built_once
from ._installation import Installation
from ._speech import PAUSE, PHONES, lexicon, write_corpus

TEST_UTTERANCES = 32
TRAINING_UTTERANCES = 40
MFCC_DIM = 40
IVECTOR_DIM = 10
HIDDEN_DIM = 128
PDF_COUNT = len(PHONES) + 1  # one state for each phone, and one for the pause

Run = Callable[..., object]


def trained_model(kaldi: Installation) -> Path:
    # The recipe leaves out which Kaldi trained it, so that every build decodes the same model.
    recipe = "".join(
        Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("_training.py", "_speech.py")
    )
    return built_once("model", recipe, functools.partial(_train, kaldi))


def _train(kaldi: Installation, folder: Path) -> None:
    run = functools.partial(kaldi.run, cwd=folder)
    training = write_corpus(folder, "train", TRAINING_UTTERANCES)
    test = write_corpus(folder, "test", TEST_UTTERANCES)
    _write(folder / "wav.scp", (f"{key} test/{key}.wav" for key in test))
    _write(folder / "text", (f"{key} {' '.join(utterance.words)}" for key, utterance in test.items()))
    _write(folder / "train/wav.scp", (f"{key} train/{key}.wav" for key in training))
    _write(folder / "train/spk2utt", (f"{key} {key}" for key in training))
    _write(
        folder / "train/pdfs",
        (f"{key} {' '.join(str(phone - 1) for phone in each.frame_phones)}" for key, each in training.items()),
    )
    mfcc = ["--dither=0", "--snip-edges=false", "--use-energy=false"]
    _write(folder / "conf/mfcc.conf", [*mfcc, f"--num-mel-bins={MFCC_DIM}", f"--num-ceps={MFCC_DIM}"])
    run("compute-mfcc-feats", "--config=conf/mfcc.conf", "scp:train/wav.scp", "ark:train/feats")
    _train_ivector_extractor(run, folder)
    _train_network(run, folder)
    _compile_graph(run, folder)
    shutil.rmtree(folder / "train")


def _train_ivector_extractor(run: Run, folder: Path) -> None:
    feats = "ark:train/feats"
    run("compute-cmvn-stats", feats, "conf/global_cmvn.stats")
    run("gmm-global-init-from-feats", "--num-gauss=32", "--num-iters=8", "--num-threads=1", feats, "conf/final.dubm")
    run("gmm-global-to-fgmm", "conf/final.dubm", "train/ubm")
    run("ivector-extractor-init", f"--ivector-dim={IVECTOR_DIM}", "--use-weights=false", "train/ubm", "train/0.ie")
    run("gmm-global-get-post", "--n=5", "conf/final.dubm", feats, "ark:train/post")
    run("ivector-extractor-acc-stats", "train/0.ie", feats, "ark:train/post", "train/acc")
    run("ivector-extractor-est", "train/0.ie", "train/acc", "conf/final.ie")
    # The extractor insists on splicing and an LDA matrix; these leave the features as they are.
    identity = (" ".join(str(int(row == column)) for column in range(MFCC_DIM)) for row in range(MFCC_DIM))
    _write(folder / "conf/final.mat", ["[", *identity, "]"])
    _write(folder / "conf/splice.conf", ["--left-context=0", "--right-context=0"])
    _write(folder / "conf/online_cmvn.conf", ["--norm-means=false"])
    files = {
        "splice-config": "splice.conf",
        "cmvn-config": "online_cmvn.conf",
        "lda-matrix": "final.mat",
        "global-cmvn-stats": "global_cmvn.stats",
        "diag-ubm": "final.dubm",
        "ivector-extractor": "final.ie",
    }
    _write(folder / "conf/ivector_extractor.conf", (f"--{option}=conf/{name}" for option, name in files.items()))
    run("ivector-extract-online2", "--config=conf/ivector_extractor.conf", "ark:train/spk2utt", feats, "ark:train/ivec")


def _network_config() -> Iterable[str]:
    """A TDNN of two layers, which sees 4 frames to either side."""
    affine = "NaturalGradientAffineComponent learning-rate=0.002 max-change=0.75"
    splice = "Append(Offset(input, -1), input, Offset(input, 1), ReplaceIndex(ivector, t, 0))"
    spliced_dim = 3 * MFCC_DIM + IVECTOR_DIM
    layers = {
        "norm": (f"BatchNormComponent dim={spliced_dim}", splice),
        "affine1": (f"{affine} input-dim={spliced_dim} output-dim={HIDDEN_DIM}", "norm"),
        "relu1": (f"RectifiedLinearComponent dim={HIDDEN_DIM}", "affine1"),
        "affine2": (
            f"{affine} input-dim={3 * HIDDEN_DIM} output-dim={HIDDEN_DIM}",
            "Append(Offset(relu1, -3), relu1, Offset(relu1, 3))",
        ),
        "relu2": (f"RectifiedLinearComponent dim={HIDDEN_DIM}", "affine2"),
        "affine3": (f"{affine} input-dim={HIDDEN_DIM} output-dim={PDF_COUNT}", "relu2"),
        "softmax": (f"LogSoftmaxComponent dim={PDF_COUNT}", "affine3"),
    }
    yield f"input-node name=input dim={MFCC_DIM}"
    yield f"input-node name=ivector dim={IVECTOR_DIM}"
    for name, (component, source) in layers.items():
        yield f"component name={name} type={component}"
        yield f"component-node name={name} component={name} input={source}"
    yield "output-node name=output input=softmax"


def _train_network(run: Run, folder: Path) -> None:
    topology = [
        f"<Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, (PAUSE, *PHONES)))} </ForPhones>",
        "<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State> <State> 1 </State>",
        "</TopologyEntry> </Topology>",
    ]
    _write(folder / "train/topo", topology)
    _write(folder / "train/nnet.config", _network_config())
    run("gmm-init-mono", "train/topo", str(MFCC_DIM), "train/mono.mdl", "train/tree")
    run("nnet3-init", "train/nnet.config", "train/nnet.raw")
    run("ali-to-post", "ark:train/pdfs", "ark:train/targets")
    shape = (f"--num-pdfs={PDF_COUNT}", "--left-context=4", "--right-context=4", "--num-frames=4")
    ivectors = ("--online-ivectors=ark:train/ivec", "--online-ivector-period=10")
    run("nnet3-get-egs", *shape, *ivectors, "ark:train/feats", "ark:train/targets", "ark:train/egs")
    for epoch in range(3):
        run("nnet3-shuffle-egs", f"--srand={epoch}", "ark:train/egs", "ark:train/shuffled")
        run("nnet3-merge-egs", "--minibatch-size=64", "ark:train/shuffled", "ark:train/batches")
        run("nnet3-train", "--use-gpu=no", "train/nnet.raw", "ark:train/batches", "train/nnet.raw")
    run("nnet3-am-init", "train/mono.mdl", "train/nnet.raw", "final.mdl")


def _compile_graph(run: Run, folder: Path) -> None:
    """Any word may follow any other. No spelling begins another, so none needs a disambiguation symbol."""
    words = lexicon()
    _write(folder / "words.txt", (f"{word} {number}" for number, word in enumerate(["<eps>", *words])))
    spellings = []
    for number, phones in enumerate(words.values(), 1):
        states = [0, *range(number * len(phones), (number + 1) * len(phones) - 1), 0]
        spellings += [f"{states[i]} {states[i + 1]} {phone} {0 if i else number}" for i, phone in enumerate(phones)]
    grammar = [f"0 0 {number} {number} {math.log(len(words))}" for number in range(1, len(words) + 1)]
    for name, arcs, side in (("L", spellings, "olabel"), ("G", grammar, "ilabel")):
        _write(folder / f"train/{name}.txt", [*arcs, "0"])
        run("fstcompile", f"train/{name}.txt", "train/unsorted.fst")
        run("fstarcsort", f"--sort_type={side}", "train/unsorted.fst", f"train/{name}.fst")
    run("compile-graph", "train/tree", "final.mdl", "train/L.fst", "train/G.fst", "HCLG.fst")


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
