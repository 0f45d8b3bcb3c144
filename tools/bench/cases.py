"""What compare.py races: the batches of each suite, and the set-ups of the rivals."""

import argparse
import dataclasses
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from batch_options import MODELS, RECURRENT_MODELS, WHISPER_MODELS, choose_lengths, frames_per_second
from race import BenchmarkError, Case, Contender, WholeProgram

HERE = Path(__file__).resolve().parent
SETUPS = ["stock-packed", "stock-padded", "tuned-packed", "tuned-padded"]
COMPILED = "compiled"
# The lengths of ten clips of LibriSpeech, in hundredths of a second.
TEN_CLIPS = [1500, 1262, 814, 706, 506, 448, 430, 414, 354, 284]
TUNED_LIBRARIES = ["libtcmalloc_minimal.so.4", "libopenblas.so.0"]


def torch_environments(python: str, device: str) -> dict[str, dict[str, str]]:
    """Return the environment of each choice of libraries that the interpreter's prefix allows."""
    environments = {"stock": dict(os.environ)}
    prefix = subprocess.check_output([python, "-c", "import sys; print(sys.prefix)"], text=True).strip()
    found = [str(path) for name in TUNED_LIBRARIES if (path := Path(prefix, "lib", name)).exists()]
    if device != "cpu" or not found:
        return environments
    print(f"tuned set-ups preload {', '.join(found)}", file=sys.stderr)
    # These two would override OpenBLAS's own detection of the processor.
    kept = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    environments["tuned"] = kept | {"LD_PRELOAD": ":".join(found)}
    if len(found) == len(TUNED_LIBRARIES):
        environments["tcmalloc"] = kept | {"LD_PRELOAD": found[0]}
    return environments


def single_clip(model: str) -> list[int]:
    return [500 if model == "eend" else 600]


class Cases:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.environments = torch_environments(args.python, args.device)
        self.threads = ["--threads", str(args.threads)]
        self.devices = ["--devices", f"{args.device}:0"]

    def script(self, name: str) -> list[str]:
        return [self.args.python, str(HERE / name)]

    def flags(self, model: str, mode: str, lengths: list[int]) -> list[str]:
        batch = ["--model", model, "--mode", mode, "--lengths", ",".join(map(str, lengths))]
        return [*batch, *self.threads, "--warmup", str(self.args.warmup)]

    def engine(self, flags: list[str], precision: str) -> Contender:
        return Contender(f"dsengine, {precision}", [self.args.bench, *self.devices, *flags, "--precision", precision])

    def torch_setups(self, model: str, flags: list[str], precision: str) -> list[Contender]:
        """Return the set-ups that are possible here, asked for, and different for this model."""
        args, recurrent = self.args, model in RECURRENT_MODELS
        baseline = [*self.script("torch_baseline.py"), "--device", args.device, "--precision", precision, *flags]
        # torch.compile does not trace recurrent layers, and would start again for clips of other lengths.
        compiles = args.suites and not recurrent and "--one-at-a-time" not in flags
        usual = [*SETUPS, COMPILED] if compiles else SETUPS
        setups: dict[str, tuple[str, list[str]]] = {}
        for name in args.torch_setup or usual:
            libraries, _, layout = name.partition("-")
            if name == COMPILED:
                best = next(choice for choice in ("tcmalloc", "tuned", "stock") if choice in self.environments)
                setups[name] = (best, ["--compile", "--rnn-layout", "padded"])
            elif libraries not in self.environments:
                if args.torch_setup:
                    raise BenchmarkError(f"{name} needs --device cpu, and {' or '.join(TUNED_LIBRARIES)} in its Python")
            elif recurrent:
                setups[name] = (libraries, ["--rnn-layout", layout])
            else:
                setups[libraries] = (libraries, [])
                if libraries == "tuned" and "tcmalloc" in self.environments:
                    setups["tcmalloc"] = ("tcmalloc", [])
        return [
            Contender(f"PyTorch, {label}", [*baseline, *more], self.environments[libraries])
            for label, (libraries, more) in setups.items()
        ]

    def torch_at_each_precision(self, model: str, mode: str, flags: list[str]) -> list[Contender]:
        ways: dict[str, list[str]] = {"fp32": [], "bf16 autocast": []}
        if mode == "infer":
            ways["bf16 weights"] = ["--narrow-weights"]
        return [
            dataclasses.replace(setup, name=f"{setup.name}, {way}")
            for way, more in ways.items()
            for setup in self.torch_setups(model, [*flags, *more], way.split()[0])
        ]

    def against_torch(
        self, group: str, model: str, mode: str, lengths: list[int], *more: str, against_best: str = ""
    ) -> Case:
        """Race both sides at --precision, or ours at `against_best` and PyTorch at its fastest."""
        flags = [*self.flags(model, mode, lengths), *more]
        seconds = [frames / frames_per_second(model) for frames in lengths]
        shortest = f"{min(seconds):g} to " if min(seconds) < max(seconds) else ""
        name = f"{model}, {len(seconds)} of {shortest}{max(seconds):g} s"
        precision = against_best or self.args.precision
        if against_best or precision == "auto":
            return Case(group, name, self.engine(flags, precision), self.torch_at_each_precision(model, mode, flags))
        return Case(group, name, self.engine(flags, precision), self.torch_setups(model, flags, precision))

    def models(self) -> list[str]:
        return list(self.args.models or MODELS)

    def chosen_batch(self, modes: list[str]) -> Iterator[Case]:
        for mode in modes:
            group = "Training step" if mode == "train" else "Inference"
            for model in self.models():
                yield self.against_torch(group, model, mode, choose_lengths(self.args, model))

    def ragged(self) -> Iterator[Case]:
        return self.chosen_batch(["train"])

    def equal(self) -> Iterator[Case]:
        """Yield the default batch's audio in equal lengths. EEND's are equal already, so it goes without dropout."""
        for model in self.models():
            lengths, more = ([500] * 8, ["--dropout", "0"]) if model == "eend" else ([350] * 8, [])
            yield self.against_torch("Training step, equal lengths (eend: no dropout)", model, "train", lengths, *more)

    def single(self) -> Iterator[Case]:
        for model in self.models():
            yield self.against_torch("Inference on one clip", model, "infer", single_clip(model))

    def best(self) -> Iterator[Case]:
        for precision in ("bf16", "int8"):
            group = f"Inference in {precision}, one clip at a time"
            for model in self.among("fastconformer", "wav2vec2-base"):
                yield self.against_torch(group, model, "infer", TEN_CLIPS, "--one-at-a-time", against_best=precision)
        batches = {"wav2vec2-base": [500] * 4, "eend": [500] * 8}
        for model in self.among("wav2vec2-base", "transformer", "eend", "conformer", *RECURRENT_MODELS):
            lengths = batches.get(model, [413] * 7)
            yield self.against_torch("Training step, equal lengths", model, "train", lengths, against_best="auto")

    def fine_tuning(self, models: list[str], lengths: list[int]) -> Iterator[Case]:
        for way, more in (("all weights", []), ("LoRA of rank 16", ["--lora-rank", "16"])):
            for model in self.among(*models):
                yield self.against_torch(f"Training step, {way}", model, "train", lengths, *more, against_best="auto")

    def whisper(self) -> Iterator[Case]:
        return self.fine_tuning(WHISPER_MODELS, [500] * 4)

    def parakeet(self) -> Iterator[Case]:
        return self.fine_tuning(["parakeet-tdt"], [1600] * 2)

    def among(self, *models: str) -> list[str]:
        return [model for model in models if model in (self.args.models or models)]

    def int8(self) -> Iterator[Case]:
        for model in ("ds2-gru", "wav2vec2-base"):
            flags = self.flags(model, "infer", single_clip(model))
            onnx = [*self.script("onnx_baseline.py"), *flags, "--folder", str(self.scratch), "--precision"]
            runtimes = [Contender(f"ONNX Runtime, {precision}", [*onnx, precision]) for precision in ("fp32", "int8")]
            for label, rivals in (("our fp32", [self.engine(flags, "fp32")]), ("ONNX Runtime", runtimes)):
                yield Case("Inference on 6 s in int8", f"{model}, against {label}", self.engine(flags, "int8"), rivals)

    def features(self) -> Iterator[Case]:
        for name, kind in (("spectrogram", []), ("80 log-mel bands", ["--log-mel"])):
            flags = ["--manifest", self.args.manifest, *kind]
            peer = [*self.script("peer_features.py"), *flags, "--library"]
            rivals = [Contender(f"soundfile, {library}", [*peer, library]) for library in ("librosa", "torchaudio")]
            engine = Contender("dsengine", [self.args.bench, "--mode", "features", *flags])
            yield Case("Audio files to features, one core", name, engine, rivals)

    def epoch(self) -> Iterator[Case]:
        flags = ["--train-manifest", self.args.manifest, "--batch-size", "16", *self.threads]
        small = ["--hidden-layers", "3", "--hidden-size", "256", "--epochs", "1", "--precision", self.args.precision]
        train = str(Path(self.args.bench).with_name("dsengine-train"))
        peer = [*self.script("torch_epoch.py"), *flags, "--device", self.args.device]
        libraries = "tuned" if "tuned" in self.environments else "stock"
        rival = WholeProgram(f"PyTorch, {libraries}", peer, self.environments[libraries])
        engine = WholeProgram("dsengine", [train, *flags, *small, *self.devices])
        yield Case("One epoch from audio files, start to exit", "ds2-small", engine, [rival], most_rounds=1)


SUITES: dict[str, Callable[[Cases], Iterator[Case]]] = {
    "ragged": Cases.ragged,
    "equal": Cases.equal,
    "single": Cases.single,
    "epoch": Cases.epoch,
    "features": Cases.features,
    "int8": Cases.int8,
    "best": Cases.best,
    "whisper": Cases.whisper,
    "parakeet": Cases.parakeet,
}
