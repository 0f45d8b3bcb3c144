#!/usr/bin/env python3
"""The work of dsengine-bench --mode transcribe, by faster-whisper, transformers or whisper.cpp.

Each is spared what it can be: it is told that the speech is English, and gives greedy text with no times or fallback.
"""

import argparse
import json
import re
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from batch_options import positive_int
from peer_features import RATE, read_manifest
from race import Report, peak_rss_mib

Recogniser = Callable[[Any], str]


def by_faster_whisper(args: argparse.Namespace) -> Recogniser:
    import faster_whisper

    model = faster_whisper.WhisperModel(args.model, "cpu", compute_type=args.precision, cpu_threads=args.threads)
    greedy = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
    return lambda samples: "".join(segment.text for segment in model.transcribe(samples, **greedy)[0])


def by_transformers(args: argparse.Namespace) -> Recogniser:
    import torch
    import transformers

    torch.set_num_threads(args.threads)
    dtype = getattr(torch, args.precision)
    processor = transformers.WhisperProcessor.from_pretrained(args.model)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(args.model, dtype=dtype)

    def recognise(samples: Any) -> str:
        features = processor(samples, sampling_rate=RATE, return_tensors="pt").input_features.to(dtype)
        with torch.inference_mode():
            return str(processor.decode(model.generate(features, language="en")[0], skip_special_tokens=True))

    return recognise


def time_recogniser(recognise: Recogniser, files: list[Path], steps: int) -> Report:
    import soundfile

    clips = [soundfile.read(file, dtype="float32")[0] for file in files]
    recognise(clips[0])
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        texts = [recognise(clip) for clip in clips]
        seconds.append(time.perf_counter() - start)
    return {"texts": texts, "step_s_min": min(seconds), "peak_rss_mib": peak_rss_mib()}


def time_in_process(args: argparse.Namespace, files: list[Path]) -> Report:
    recognise = (by_transformers if args.library == "transformers" else by_faster_whisper)(args)
    return time_recogniser(recognise, files, args.steps)


def time_whisper_cpp(args: argparse.Namespace, files: list[Path]) -> Report:
    command = [
        args.library,
        "-m",
        args.model,
        "-t",
        str(args.threads),
        "-l",
        "en",
        "-bs",
        "1",
        "-bo",
        "1",
        "-nf",
        "-nt",
    ]
    seconds = []
    for _ in range(args.steps):
        done = subprocess.run([*command, *files], capture_output=True, text=True, check=True)
        times = dict(re.findall(r"(load|total) time = *([0-9.]+) ms", done.stderr))
        seconds.append((float(times["total"]) - float(times["load"])) / 1000)
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    return {"texts": done.stdout.splitlines(), "step_s_min": min(seconds), "peak_rss_mib": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, required=True, help="of 16 kHz clips")
    parser.add_argument("--library", required=True, help="faster-whisper, transformers, or the path of whisper-cli")
    parser.add_argument("--model", required=True, help="in the library's format")
    parser.add_argument("--precision", default="float32", help="by the library's name; whisper.cpp has its file's")
    parser.add_argument("--threads", type=positive_int, required=True)
    parser.add_argument("--steps", type=positive_int, default=1, help="timed passes")
    args = parser.parse_args()
    timed = time_in_process if args.library in ("faster-whisper", "transformers") else time_whisper_cpp
    print(json.dumps(timed(args, [file for file, _ in read_manifest(args.manifest)])))


if __name__ == "__main__":
    main()
