#!/usr/bin/env python3
"""Times dsengine and PyTorch in turn on the same batch, in float32, and prints a Markdown table.

PyTorch's speed depends on its set-up, so the first round tries each one and later rounds keep the fastest. A set-up is
a layout of the recurrent layers (packed or padded) and, on the CPU, either the stock libraries or tuned ones: tcmalloc
and OpenBLAS, preloaded from PyTorch's own environment if it has them. Each side's time is its fastest step.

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

HERE = Path(__file__).resolve().parent
MODELS = ["ds2-gru", "ds2-lstm", "ds2-small"]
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


def torch_setups(args: argparse.Namespace) -> list[Contender]:
    """Return the set-ups that are both possible here and asked for."""
    environments = {"stock": dict(os.environ)}
    if args.device == "cpu" and (tuned := tuned_environment(args.python)):
        environments["tuned"] = tuned
    baseline = [args.python, str(HERE / "torch_baseline.py"), "--device", args.device]
    setups = []
    for name in args.torch_setup or SETUPS:
        libraries, layout = name.split("-")
        if libraries in environments:
            setups.append(Contender(name, [*baseline, "--rnn-layout", layout], environments[libraries]))
        elif args.torch_setup:
            raise BenchmarkError(f"{name} needs --device cpu, and {' or '.join(TUNED_LIBRARIES)} beside {args.python}")
    return setups


def step_time(report: Report) -> float:
    return float(report["step_s_min"])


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
        trials = [(setup.run(flags, 1 if is_short_trial else args.steps), setup) for setup in setups]
        report, fastest = min(trials, key=lambda trial: step_time(trial[0]))
        theirs.append(report)
        setups = [fastest]
    for key in ("parameters", "lengths"):
        if ours[0][key] != theirs[0][key]:
            raise BenchmarkError(f"the two sides differ in {key}: {ours[0][key]} against {theirs[0][key]}")
    return min(ours, key=step_time), min(theirs, key=step_time), setups[0].name


def choose_lengths(args: argparse.Namespace) -> list[int]:
    """Return the utterances' lengths in 10 ms frames, longest first."""
    if args.lengths:
        return sorted(args.lengths, reverse=True)
    gap = (args.max_seconds - args.min_seconds) / max(1, args.batch - 1)
    return sorted((round((args.max_seconds - i * gap) * 100) for i in range(args.batch)), reverse=True)


def print_heading(ours: Report, theirs: Report, args: argparse.Namespace) -> None:
    lengths = ours["lengths"]
    threads = f", {args.threads} threads" if args.device == "cpu" else ""
    memory = "resident" if args.device == "cpu" else "GPU"
    print(f"{ours['hardware']}{threads}; PyTorch {theirs['torch']}; float32.")
    print(
        f"A batch of {len(lengths)}, from {min(lengths) / 100:g} to {max(lengths) / 100:g} s; peak {memory} memory.\n"
    )
    print("| Model | Mode | dsengine, s | PyTorch, s | Speed-up | dsengine, MiB | PyTorch, MiB | PyTorch's set-up |")
    print("|---|---|--:|--:|--:|--:|--:|---|")


def print_row(ours: Report, theirs: Report, setup: str) -> None:
    memory = "peak_device_mib" if "peak_device_mib" in ours else "peak_rss_mib"
    times = f"{step_time(ours):.4f} | {step_time(theirs):.4f} | {step_time(theirs) / step_time(ours):.2f}"
    print(f"| {ours['model']} | {ours['mode']} | {times} | {ours[memory]} | {theirs[memory]} | {setup} |", flush=True)


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def frame_counts(text: str) -> list[int]:
    return [positive_int(item) for item in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--python", default=sys.executable, help="an interpreter that has PyTorch (default: this one)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--models", choices=MODELS, nargs="+", default=MODELS)
    add("--modes", choices=["train", "infer"], nargs="+", default=["train"], help="default: train")
    add("--batch", type=positive_int, default=8, help="utterances, evenly spaced in length (default: 8)")
    add("--min-seconds", type=float, default=1.0, help="default: 1")
    add("--max-seconds", type=float, default=6.0, help="default: 6")
    add("--lengths", type=frame_counts, help="frame counts, such as 600,350; replaces the three above")
    add("--rounds", type=positive_int, default=2, help="turns that each side takes (default: 2)")
    add("--steps", type=positive_int, default=3, help="timed steps in a turn (default: 3)")
    add("--warmup", type=positive_int, default=1, help="untimed steps before them (default: 1)")
    add("--torch-setup", choices=SETUPS, nargs="+", help="try only these (default: all that are possible)")
    return parser.parse_args()


def compare(args: argparse.Namespace) -> int:
    """Print a row for each model and mode as soon as it is known, and return how many failed."""
    engine = Contender("dsengine", [args.bench, "--devices", f"{args.device}:0"], dict(os.environ))
    setups = torch_setups(args)
    lengths = ",".join(map(str, choose_lengths(args)))
    shared = ["--lengths", lengths, "--threads", str(args.threads), "--warmup", str(args.warmup)]
    rows = failures = 0
    for mode in args.modes:
        for model in args.models:
            try:
                ours, theirs, setup = race(engine, setups, ["--model", model, "--mode", mode, *shared], args)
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
