#!/usr/bin/env python3
"""Measures dsengine-serve on loopback: what batching gains, or with --faults, how it bears a load with bad uploads."""

import argparse
import statistics
import sys
from pathlib import Path

from server_client import Load, Server, apply_load


def describe(name: str, load: Load) -> None:
    percentiles = statistics.quantiles(load.latencies, n=100, method="inclusive")
    rate = len(load.latencies) / load.seconds
    print(f"{name}: {rate:.1f} answers/s, p50 {percentiles[49] * 1e3:.0f} ms, p99 {percentiles[98] * 1e3:.0f} ms")
    print("  " + ", ".join(f"{outcome}: {count}" for outcome, count in sorted(load.outcomes.items())))
    print("  resident MiB after each tenth: " + " ".join(f"{mib:.0f}" for mib in load.resident_mib))
    for fault in load.wrong:
        print(f"  WRONG: {fault}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/dsengine-serve")
    parser.add_argument("--model-path", required=True)
    parser.add_argument("--requests", type=int, default=256)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--faults", action="store_true", help="mix in corrupt, empty, oversized and abandoned uploads")
    parser.add_argument("clips", type=Path, nargs="+", help="audio files of under 2 MiB")
    args = parser.parse_args()

    clips = [path.read_bytes() for path in args.clips]
    options = ["--model-path", args.model_path, "--max-upload-mib", 2]
    runs: dict[str, tuple[list[object], int]] = {"batched": ([], args.clients)}
    if not args.faults:
        runs |= {"one at a time": ([], 1), "--batch-size 1": (["--batch-size", 1], args.clients)}
    loads = []
    for name, (more, clients) in runs.items():
        with Server(args.program, *options, *more) as server:
            loads.append(apply_load(server, clips, args.requests, clients, bytes(3 << 20) if args.faults else None))
        describe(f"{name}, {clients} client{'s' * (clients > 1)}", loads[-1])
    if not args.faults:
        print(f"batching: {min(load.seconds for load in loads[1:]) / loads[0].seconds:.2f} times the throughput")
    return 1 if any(load.wrong for load in loads) else 0


if __name__ == "__main__":
    sys.exit(main())
