#!/usr/bin/env python3
"""Transcribes some clips with Parakeet TDT in dsengine, ONNX Runtime and transformers in turn, and prints a table.

Clips go one at a time, and loading is not timed. The first run exports the model to --onnx, which takes minutes.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from batch_options import positive_int
from cases import HERE, torch_environments
from race import BenchmarkError, Contender, best_transcribers, step_time

MODEL = "nvidia/parakeet-tdt-0.6b-v3"


def contenders(args: argparse.Namespace) -> list[Contender]:
    both = ["--manifest", args.manifest, "--threads", str(args.threads)]
    ours = [args.bench, "--mode", "transcribe", "--model-path", f"hf:{MODEL}", *both, "--precision"]
    peer = [args.python, str(HERE / "peer_parakeet.py"), *both]
    torch = torch_environments(args.python, "cpu")
    transformers = [*peer, "--library", "transformers", "--model", MODEL, "--precision"]
    return [
        *(Contender(f"dsengine, {precision}", [*ours, precision]) for precision in ("int8", "bf16", "fp32")),
        Contender("ONNX Runtime, int8", [*peer, "--library", "onnxruntime", "--model", str(args.onnx)]),
        *(
            Contender(f"transformers, {name}", [*transformers, theirs], torch.get("tuned", torch["stock"]))
            for name, theirs in (("bf16", "bfloat16"), ("fp32", "float32"))
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--manifest", required=True, help="a CSV file with the columns audio and text, at 16 kHz")
    add("--python", default=sys.executable, help="an interpreter with transformers, onnx and onnxruntime")
    add("--onnx", type=Path, required=True, help="a folder for the exported graphs")
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--rounds", type=positive_int, default=3, help="turns that each side takes (default: 3)")
    args = parser.parse_args()

    if not (args.onnx / "front_end.npz").exists():
        subprocess.run([args.python, str(HERE / "export_parakeet.py"), MODEL, str(args.onnx)], check=True)
    best = best_transcribers(contenders(args), args.rounds)
    print("| | Seconds | Against our int8 | Peak MiB |\n|---|--:|--:|--:|")
    for name, report in best.items():
        ratio = step_time(report) / step_time(best["dsengine, int8"])
        print(f"| {name} | {step_time(report):.2f} | {ratio:.2f}× | {report['peak_rss_mib']:,} |")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as problem:
        sys.exit(f"compare_parakeet.py: {problem}")
