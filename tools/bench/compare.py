#!/usr/bin/env python3
"""Times dsengine and PyTorch in turn on the same batch, in float32, and prints a Markdown table.

PyTorch's speed depends on its set-up, so the first round tries each one and later rounds keep the fastest. A set-up is
a layout of DeepSpeech2's recurrent layers (packed or padded) and, on the CPU, either the stock libraries or tuned ones:
tcmalloc and OpenBLAS, preloaded from PyTorch's own environment if it has them. Each side's time is its fastest step.
Some releases of OpenBLAS crash on attention's small batched products, so the other models also try tcmalloc alone, and
a set-up that fails is reported and left out. wav2vec2-base runs only when it is named, and needs transformers.

  compare.py --python /opt/env/bin/python --threads 2
  compare.py --device cuda --models ds2-gru --modes train infer --batch 32 --min-seconds 2 --max-seconds 15
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from batch_options import add_batch_options, choose_lengths, frames_per_second, positive_int

HERE = Path(__file__).resolve().parent
RECURRENT_MODELS = ["ds2-gru", "ds2-lstm", "ds2-small"]
MODELS = [*RECURRENT_MODELS, "transformer", "eend"]
MODELS_OF_TRANSFORMERS = ["wav2vec2-base"]
SETUPS = ["stock-packed", "stock-padded", "tuned-packed", "tuned-padded"]
TUNED_LIBRARIES = ["libtcmalloc_minimal.so.4", "libopenblas.so.0"]

Report = dict[str, Any]


class BenchmarkError(Exception):
    """One side gave no usable result."""


@dataclass(frozen=True)
class Contender:
    """A command that takes the flags that both benchmarks share."""

    name: str
    command: list[str]
    environment: dict[str, str]

    def run(self, flags: list[str], steps: int) -> Report:
        command = [*self.command, *flags, "--steps", str(steps)]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise BenchmarkError(f"{shlex.join(command)} ended with status {result.returncode}:\n{result.stderr}")
        report: Report = json.loads(result.stdout.splitlines()[-1])
        print(f"{report['model']} {report['mode']}, {self.name}: {report['step_s_min']:.4f} s", file=sys.stderr)
        return report


def tuned_environment(python: str) -> dict[str, str] | None:
    """Return an environment that preloads those tuned libraries that the interpreter's prefix has, if it has any."""
    prefix = subprocess.check_output([python, "-c", "import sys; print(sys.prefix)"], text=True).strip()
    found = [str(path) for name in TUNED_LIBRARIES if (path := Path(prefix, "lib", name)).exists()]
    if not found:
        return None
    print(f"tuned set-ups preload {', '.join(found)}", file=sys.stderr)
    # These two would override OpenBLAS's own detection of the processor.
    kept = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return kept | {"LD_PRELOAD": ":".join(found)}


def torch_environments(args: argparse.Namespace) -> dict[str, dict[str, str]]:
    """Return the environment of each choice of libraries that is possible here."""
    environments = {"stock": dict(os.environ)}
    if args.device == "cpu" and (tuned := tuned_environment(args.python)):
        environments["tuned"] = tuned
    return environments


def torch_setups(args: argparse.Namespace, environments: dict[str, dict[str, str]], model: str) -> list[Contender]:
    """Return the set-ups that are possible here, asked for, and different for this model."""
    baseline = [args.python, str(HERE / "torch_baseline.py"), "--device", args.device]
    setups = {}
    for name in args.torch_setup or SETUPS:
        libraries, layout = name.split("-")
        if libraries in environments:
            label, flags = (name, ["--rnn-layout", layout]) if model in RECURRENT_MODELS else (libraries, [])
            setups[label] = Contender(label, [*baseline, *flags], environments[libraries])
            preloaded = environments[libraries].get("LD_PRELOAD", "").split(":")
            if label == "tuned" and len(preloaded) == len(TUNED_LIBRARIES):
                setups["tcmalloc"] = Contender("tcmalloc", baseline, dict(os.environ, LD_PRELOAD=preloaded[0]))
        elif args.torch_setup:
            raise BenchmarkError(f"{name} needs --device cpu, and {' or '.join(TUNED_LIBRARIES)} beside {args.python}")
    return list(setups.values())


def step_time(report: Report) -> float:
    return float(report["step_s_min"])


def try_each(setups: list[Contender], flags: list[str], steps: int) -> list[tuple[Report, Contender]]:
    """Return the report of each set-up that works. There must be one."""
    trials = []
    for setup in setups:
        try:
            trials.append((setup.run(flags, steps), setup))
        except BenchmarkError as error:
            print(f"compare.py: leaving out the {setup.name} set-up: {error}", file=sys.stderr)
    if not trials:
        raise BenchmarkError(f"no set-up of PyTorch could run {shlex.join(flags)}")
    return trials


def race(
    engine: Contender, setups: list[Contender], flags: list[str], args: argparse.Namespace
) -> tuple[Report, Report, str]:
    """Return the best report of each side, and the name of PyTorch's best set-up."""
    ours: list[Report] = []
    theirs: list[Report] = []
    for _ in range(args.rounds):
        ours.append(engine.run(flags, args.steps))
        # A slow set-up takes many seconds a step on a CPU, so there a trial is one step if a full round follows it.
        is_short_trial = len(setups) > 1 and args.device == "cpu" and args.rounds > 1
        trials = try_each(setups, flags, 1 if is_short_trial else args.steps)
        report, fastest = min(trials, key=lambda trial: step_time(trial[0]))
        theirs.append(report)
        setups = [fastest]
    for key in ("parameters", "lengths"):
        if ours[0][key] != theirs[0][key]:
            raise BenchmarkError(f"the two sides differ in {key}: {ours[0][key]} against {theirs[0][key]}")
    return min(ours, key=step_time), min(theirs, key=step_time), setups[0].name


def print_heading(ours: Report, theirs: Report, args: argparse.Namespace) -> None:
    threads = f", {args.threads} threads" if args.device == "cpu" else ""
    memory = "resident" if args.device == "cpu" else "GPU"
    print(f"{ours['hardware']}{threads}; PyTorch {theirs['torch']}; float32; peak {memory} memory.\n")
    measures = "dsengine, s | PyTorch, s | Speed-up | dsengine, MiB | PyTorch, MiB"
    print(f"| Model | Mode | {measures} | PyTorch's set-up | Batch |")
    print("|---|---|--:|--:|--:|--:|--:|---|---|")


def describe_batch(report: Report) -> str:
    seconds = [frames / frames_per_second(report["model"]) for frames in report["lengths"]]
    shortest = f"{min(seconds):g} to " if min(seconds) < max(seconds) else ""
    return f"{len(seconds)} of {shortest}{max(seconds):g} s"


def print_row(ours: Report, theirs: Report, setup: str) -> None:
    memory = "peak_device_mib" if "peak_device_mib" in ours else "peak_rss_mib"
    times = f"{step_time(ours):.4f} | {step_time(theirs):.4f} | {step_time(theirs) / step_time(ours):.2f}"
    measures = f"{times} | {ours[memory]} | {theirs[memory]}"
    print(f"| {ours['model']} | {ours['mode']} | {measures} | {setup} | {describe_batch(ours)} |", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--python", default=sys.executable, help="an interpreter that has PyTorch (default: this one)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--models", choices=MODELS + MODELS_OF_TRANSFORMERS, nargs="+", default=MODELS)
    add("--modes", choices=["train", "infer"], nargs="+", default=["train"], help="default: train")
    add_batch_options(parser)
    add("--rounds", type=positive_int, default=2, help="turns that each side takes (default: 2)")
    add("--steps", type=positive_int, default=3, help="timed steps in a turn (default: 3)")
    add("--warmup", type=positive_int, default=1, help="untimed steps before them (default: 1)")
    add("--torch-setup", choices=SETUPS, nargs="+", help="try only these (default: all that are possible)")
    return parser.parse_args()


def compare(args: argparse.Namespace) -> int:
    """Print a row for each model and mode as soon as it is known, and return how many failed."""
    engine = Contender("dsengine", [args.bench, "--devices", f"{args.device}:0"], dict(os.environ))
    environments = torch_environments(args)
    setups = {model: torch_setups(args, environments, model) for model in args.models}
    shared = ["--threads", str(args.threads), "--warmup", str(args.warmup)]
    rows = failures = 0
    for mode in args.modes:
        for model in args.models:
            lengths = ",".join(map(str, choose_lengths(args, model)))
            flags = ["--model", model, "--mode", mode, "--lengths", lengths, *shared]
            try:
                ours, theirs, setup = race(engine, setups[model], flags, args)
            except BenchmarkError as error:
                print(f"compare.py: {error}", file=sys.stderr)
                failures += 1
                continue
            if rows == 0:
                print_heading(ours, theirs, args)
            print_row(ours, theirs, setup)
            rows += 1
    return failures


if __name__ == "__main__":
    try:
        sys.exit(1 if compare(parse_arguments()) else 0)
    except (BenchmarkError, OSError) as problem:
        sys.exit(f"compare.py: {problem}")
