#!/usr/bin/env python3
"""Times how soon dsengine and PyTorch give their first result for a 3-second clip on ds2-small, and prints a table.

dsengine is timed from outside, from the start of dsengine-transcribe to its exit. It loads the model file, decodes the
clip and computes its features. PyTorch is timed from inside, from its import to its first greedy decision, with random
weights and ready features. They take turns, and each side's best time counts, so both have their files in the cache.

  startup.py --python /opt/env/bin/python
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from batch_options import positive_int

HERE = Path(__file__).resolve().parent
RATE, SECONDS = 16000, 3
ALPHABET = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'"


def output_of(command: list[str | Path]) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"startup.py: {command[0]} ended with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def write_clip(path: Path) -> None:
    """Write bursts of noise. Steady noise would count as silence, and the network would not run."""
    draw = random.Random(0)
    with wave.open(str(path), "wb") as clip:
        clip.setparams((1, 2, RATE, RATE * SECONDS, "NONE", ""))
        for _ in range(2 * SECONDS):
            clip.writeframes(draw.randbytes(RATE // 2) + bytes(RATE // 2))


def make_model(programs: Path, clip: Path) -> Path:
    manifest, run = clip.with_suffix(".csv"), clip.parent / "run"
    manifest.write_text(f"audio,text\n{clip.name},{ALPHABET}\n")
    sizes = ["--hidden-layers", "3", "--hidden-size", "256", "--max-steps", "1", "--devices", "cpu"]
    output_of([programs / "dsengine-train", "--train-manifest", manifest, "--save-folder", run, *sizes])
    return run / "model.safetensors"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--programs", type=Path, default=HERE.parents[1] / "build/bin", help="default: the checkout's build")
    add("--python", default=sys.executable, help="an interpreter that has PyTorch (default: this one)")
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--rounds", type=positive_int, default=5, help="turns that each side takes (default: 5)")
    args = parser.parse_args()

    threads = ["--threads", str(args.threads)]
    workload = ["--model", "ds2-small", "--mode", "infer", "--lengths", str(100 * SECONDS), "--steps", "1"]
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.wav")
        write_clip(clip)
        model = make_model(args.programs, clip)
        transcribe = [args.programs / "dsengine-transcribe", "--model-path", model, "--devices", "cpu", *threads, clip]
        for _ in range(args.rounds):
            start = time.perf_counter()
            output_of(transcribe)
            ours.append(time.perf_counter() - start)
            report = json.loads(output_of([args.python, HERE / "torch_baseline.py", *workload, *threads]))
            theirs.append(report["first_result_s"])

    print(f"{args.threads} threads; PyTorch {report['torch']}.\n")
    print("| dsengine, s | PyTorch, s | Speed-up |\n|--:|--:|--:|")
    print(f"| {min(ours):.3f} | {min(theirs):.3f} | {min(theirs) / min(ours):.1f} |")


if __name__ == "__main__":
    main()
