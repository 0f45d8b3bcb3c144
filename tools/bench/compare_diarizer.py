#!/usr/bin/env python3
"""Diarizes a recording on one thread, in turn with the same networks in PyTorch and ONNX Runtime, and prints a table.

dsengine-diarize is timed from its start to its exit. The others are charged only for their networks, on as many windows
and pieces as the recording has.
"""

import argparse
import math
import resource
import subprocess
import sys
import wave
from pathlib import Path

from batch_options import positive_int

HERE = Path(__file__).resolve().parent
WINDOW, WINDOW_HOP, PIECE, PIECE_HOP = 10, 2.16, 1.52, 0.76  # in seconds


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def core_seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pieces_in(rttm: str) -> float:
    """A short piece counts as its share of a whole one."""
    runs: list[list[float]] = []
    for start, length in sorted((float(line.split()[3]), float(line.split()[4])) for line in rttm.splitlines()):
        if not runs or start > runs[-1][1] + 0.005:
            runs.append([start, start])
        runs[-1][1] = max(runs[-1][1], start + length)
    lengths = (end - start for start, end in runs)
    return sum(length / PIECE if length < PIECE else math.ceil((length - PIECE) / PIECE_HOP) + 1 for length in lengths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("audio", help="a WAV file")
    add("--model-path", required=True, help="the published segmenter and embedder, as dsengine-convert joins them")
    add("--diarize", default=str(HERE.parents[1] / "build/bin/dsengine-diarize"), help="default: the checkout's build")
    add("--python", default=sys.executable, help="an interpreter with torch, onnx and onnxruntime")
    add("--rounds", type=positive_int, default=3, help="turns that each side takes (default: 3)")
    args = parser.parse_args()
    with wave.open(args.audio) as audio:
        seconds = audio.getnframes() / audio.getframerate()
    windows = max(math.ceil((seconds - WINDOW) / WINDOW_HOP), 0) + 1

    times: dict[str, list[float]] = {"dsengine": [], "onnxruntime": [], "pytorch": []}
    for _ in range(args.rounds):
        before = core_seconds_so_far()
        rttm = output_of([args.diarize, "--model-path", args.model_path, "--devices=cpu", "--threads=1", args.audio])
        times["dsengine"].append(core_seconds_so_far() - before)
        peer = [args.python, str(HERE / "peer_diarizer.py"), f"--windows={windows}", f"--pieces={pieces_in(rttm)}"]
        for library in ("onnxruntime", "pytorch"):
            times[library].append(float(output_of([*peer, "--library", library])))
    print("| | Core-seconds for a second of audio | Against ours |\n|---|--:|--:|")
    for name, taken in times.items():
        print(f"| {name} | {min(taken) / seconds:.4f} | {min(taken) / min(times['dsengine']):.2f}× |")


if __name__ == "__main__":
    main()
