#!/usr/bin/env python3
"""Times dsengine and PyTorch in turn on the same work, and prints a Markdown table.

PyTorch's speed depends on its set-up, so the first round tries each one and later rounds keep the faster. A set-up is
a layout of DeepSpeech2's recurrent layers (packed or padded) and, on the CPU, either the stock libraries or tuned ones:
tcmalloc and OpenBLAS, preloaded from PyTorch's own environment if it has them. Each side's time is its fastest step.
Some releases of OpenBLAS crash on attention's small batched products, so the other models also try tcmalloc alone, and
a set-up that fails is reported and left out. wav2vec2-base, the conformers and Whisper run only when named, and need
transformers.

Without --suites it races one batch. The suites also try torch.compile on the models that have no recurrent layer:
  ragged    a training step on that batch
  equal     a training step on equal lengths, where PyTorch pads nothing
  single    inference on one clip
  epoch     one epoch of ds2-small on --manifest, from process start to exit; needs soundfile
  features  --manifest to features on one core; needs soundfile, and librosa or torchaudio
  int8      int8 inference against our fp32 and against ONNX Runtime; needs onnx, onnxruntime and transformers
  best      inference in bf16 and int8, and training at --precision auto, against the faster of PyTorch's fp32 and
            bf16; needs transformers
  whisper   the same for a step of fine-tuning Whisper, in full and by LoRA; needs peft too

  compare.py --python /opt/env/bin/python --suites all --manifest an4/train.csv --write runs/cpu
  compare.py --device cuda --precision bf16 --modes train infer --batch 32 --min-seconds 2 --max-seconds 15
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from batch_options import ALL_MODELS, add_batch_options, positive_int
from cases import COMPILED, HERE, SETUPS, SUITES, Cases
from race import BenchmarkError, Contender, Report, race
from results import HEADING, Row, chart, group_line, table

RIVALS = [("PyTorch", "torch"), ("ONNX Runtime", "onnxruntime")]  # and the key of their version in a report
AT_BEST_PRECISION = {"best", "whisper"}


def chooses_precisions(args: argparse.Namespace) -> bool:
    return bool(args.suites) and set(args.suites) <= AT_BEST_PRECISION


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--python", default=sys.executable, help="an interpreter that has PyTorch (default: this one)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    precisions = ["fp32", "tf32", "bf16", "fp16", "auto"]
    add(
        "--precision", choices=precisions, default="fp32", help="of both sides; auto is each one's best (default: fp32)"
    )
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--models", choices=ALL_MODELS, nargs="+", help="default: all but the last five")
    work = parser.add_mutually_exclusive_group()
    work.add_argument("--modes", choices=["train", "infer"], nargs="+", default=["train"], help="default: train")
    work.add_argument("--suites", choices=["all", *SUITES], nargs="+", default=[], help="all leaves out the last two")
    add("--manifest", help="a CSV file with the columns audio and text, of 16 kHz audio")
    add_batch_options(parser)
    add("--rounds", type=positive_int, default=2, help="turns that each side takes (default: 2)")
    add("--steps", type=positive_int, default=3, help="timed steps in a turn (default: 3)")
    add("--warmup", type=positive_int, default=1, help="untimed steps before them (default: 1)")
    add("--torch-setup", choices=[*SETUPS, COMPILED], nargs="+", help="try only these (default: all that are possible)")
    add("--write", type=Path, metavar="STEM", help="also write the table to STEM.md and a chart to STEM.svg")
    args = parser.parse_args()
    if "all" in args.suites:
        possible = {"int8": args.device == "cpu", "epoch": args.precision == "fp32"}
        args.suites = [name for name in SUITES if possible.get(name, name not in AT_BEST_PRECISION)]
    batch_options = ("batch", "min_seconds", "max_seconds", "lengths")
    batch_is_chosen = any(getattr(args, name) != parser.get_default(name) for name in batch_options)
    if args.suites and batch_is_chosen and "ragged" not in args.suites:
        parser.error("of the suites, only ragged takes a batch")
    if args.suites and args.models and not {"ragged", "equal", "single", *AT_BEST_PRECISION} & set(args.suites):
        parser.error("of the suites, only ragged, equal, single, best and whisper take --models")
    if {"int8", "best"} & set(args.suites) and args.device != "cpu":
        parser.error("the int8 and best suites need --device cpu")
    if chooses_precisions(args) and args.precision != "fp32":
        parser.error("the best and whisper suites choose their own precisions")
    if bool({"epoch", "features"} & set(args.suites)) != bool(args.manifest):
        parser.error("--manifest goes with the epoch and features suites, which need it")
    if "epoch" in args.suites and args.precision != "fp32":
        parser.error("the epoch suite is in fp32")
    return args


def measure_peak(args: argparse.Namespace, precision: str) -> Report:
    command = [args.bench, "--mode", "peak", "--devices", f"{args.device}:0", "--threads", str(args.threads)]
    command += ["--precision", precision if args.device == "cpu" else "fp32"]
    report: Report = json.loads(Contender("peak", command).finish(command)[0])
    return report


def conditions(args: argparse.Namespace, hardware: str, rows: list[Row]) -> str:
    peaks: dict[str, list[float]] = {}
    for row in rows:
        unit = " by ".join(filter(None, (row.peak["precision"], row.peak["unit"])))
        peaks.setdefault(unit, []).append(row.peak["peak_gflop_per_s"])
    versions = {name: row.outcome.theirs.get(key) for name, key in RIVALS for row in rows if key in row.outcome.theirs}
    facts = [
        f"{hardware}, {args.threads} threads" if args.device == "cpu" else hardware,
        *(
            f"peak of {unit} {min(own):.0f} to {max(own):.0f} GFLOP/s, measured after each row"
            for unit, own in peaks.items()
        ),
        *(f"{name} {version}" for name, version in versions.items()),
        f"peak {'resident' if args.device == 'cpu' else 'GPU'} memory",
    ]
    if not chooses_precisions(args):
        facts.append(f"{args.precision} unless a row says otherwise")
    return ";\n".join(facts) + "."


def write(stem: Path, hardware: str, about: str, rows: list[Row]) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    picture = stem.with_name(f"{stem.name}.svg")
    picture.write_text(chart(f"dsengine's speed-up on {hardware}", rows), encoding="utf-8")
    page = f"# Benchmark\n\n{about}\n\n{table(rows)}\n\n![The speed-ups as a chart]({picture.name})\n"
    stem.with_name(f"{stem.name}.md").write_text(page, encoding="utf-8")


def compare(args: argparse.Namespace, scratch: Path) -> int:
    """Print each row as soon as it is known, and return how many failed."""
    maker = Cases(args, scratch)
    cases = [case for name in args.suites for case in SUITES[name](maker)] or list(maker.chosen_batch(args.modes))
    rows: list[Row] = []
    for case in cases:
        try:
            outcome = race(case, args.rounds, args.steps)
        except BenchmarkError as error:
            print(f"compare.py: {error}", file=sys.stderr)
            continue
        if not rows:
            print(HEADING)
        if not rows or rows[-1].outcome.case.group != case.group:
            print(group_line(case.group))
        peak = measure_peak(args, outcome.ours.get("precision", "fp32"))
        rows.append(Row(outcome, peak))
        print(rows[-1].markdown(), flush=True)
    if rows:
        hardware = peak["hardware"] + (f" with {peak['instructions']}" if args.device == "cpu" else "")
        about = conditions(args, hardware, rows)
        print(f"\n{about}")
        if args.write:
            write(args.write, hardware, about, rows)
    return len(cases) - len(rows)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(1 if compare(parse_arguments(), Path(folder)) else 0)
    except (BenchmarkError, OSError) as problem:
        sys.exit(f"compare.py: {problem}")
