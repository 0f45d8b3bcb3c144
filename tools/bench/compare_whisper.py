#!/usr/bin/env python3
"""Transcribes some clips with Whisper in dsengine and in three other programs in turn, and prints a Markdown table.

Clips go one at a time, and loading is not timed. --converted holds, for each size, CTranslate2's folder ct2-SIZE and
whisper.cpp's files ggml-SIZE-f32.bin, ggml-SIZE-f16.bin and ggml-SIZE-q8_0.bin.
"""

import argparse
import os
import sys
from pathlib import Path

from batch_options import positive_int
from cases import HERE, torch_environments
from race import BenchmarkError, Contender, best_transcribers, step_time

PEERS = ["faster-whisper", "whisper.cpp", "transformers"]
# Each peer's nearest to our precision, if it has one on a CPU.
PRECISIONS: dict[str, list[str | None]] = {
    "fp32": ["float32", "f32", "float32"],
    "bf16": [None, "f16", "bfloat16"],
    "int8": ["int8", "q8_0", None],
}


def contenders(args: argparse.Namespace, size: str, precision: str) -> list[Contender]:
    both = ["--manifest", args.manifest, "--threads", str(args.threads)]
    model, theirs = f"openai/whisper-{size}", dict(zip(PEERS, PRECISIONS[precision], strict=True))
    ways = {
        "faster-whisper": (args.faster_whisper_python, "faster-whisper", args.converted / f"ct2-{size}"),
        "whisper.cpp": (sys.executable, args.whisper_cli, args.converted / f"ggml-{size}-{theirs['whisper.cpp']}.bin"),
        "transformers": (args.python, "transformers", model),
    }
    torch = torch_environments(args.python, "cpu")
    ours = [args.bench, "--mode", "transcribe", "--model-path", f"hf:{model}", "--precision", precision, *both]
    found = [Contender("dsengine", ours)]
    for name, (python, library, path) in ways.items():
        if own := theirs[name]:
            command = [python, str(HERE / "peer_whisper.py"), "--library", library, "--model", str(path), *both]
            environment = torch.get("tuned" if name == "transformers" else "stock", torch["stock"])
            found.append(Contender(name, [*command, "--precision", own], environment))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--manifest", required=True, help="a CSV file with the columns audio and text, of English at 16 kHz")
    add("--python", default=sys.executable, help="an interpreter that has transformers (default: this one)")
    add(
        "--faster-whisper-python", required=True, help="one that has faster-whisper and no PyTorch, which it would load"
    )
    add("--whisper-cli", required=True, help="whisper.cpp's program, built for this processor")
    add("--converted", type=Path, required=True)
    add("--sizes", nargs="+", default=["base", "small"])
    add("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    add("--threads", type=positive_int, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--rounds", type=positive_int, default=2, help="turns that each side takes (default: 2)")
    args = parser.parse_args()

    print(f"| Seconds (peak MiB) | dsengine | {' | '.join(PEERS)} | Speed-up over the fastest |\n|---|{'--:|' * 5}")
    for size in args.sizes:
        for precision in args.precisions:
            best = best_transcribers(contenders(args, size, precision), args.rounds)
            cells = {name: f"{step_time(report):.2f} ({report['peak_rss_mib']:,})" for name, report in best.items()}
            speed_up = min(step_time(best[name]) for name in PEERS if name in best) / step_time(best["dsengine"])
            times = " | ".join(cells.get(name, "") for name in ["dsengine", *PEERS])
            print(f"| {size}, {precision} | {times} | **{speed_up:.2f}×** |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, OSError) as problem:
        sys.exit(f"compare_whisper.py: {problem}")
