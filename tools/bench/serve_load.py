#!/usr/bin/env python3
"""Measures dsengine-serve on loopback: what batching gains, or with --faults, how it bears a load with bad uploads.

--streams needs the websockets package, and WAV clips of one channel, 16 bits and one rate.
"""

import argparse
import io
import statistics
import sys
import threading
import time
import wave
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


def one_batch_of(recording: bytes) -> bytes:
    """As much as the default --batch-seconds lets through in one turn."""
    start = io.BytesIO()
    with wave.open(io.BytesIO(recording)) as whole, wave.open(start, "wb") as part:
        part.setparams(whole.getparams())
        part.writeframes(whole.readframes(120 * whole.getframerate()))
    return start.getvalue()


def beside_long_upload(server: Server, long: bytes, clip: bytes) -> None:
    def seconds_for(audio: bytes) -> float:
        began = time.perf_counter()
        if (reply := server.post(audio)).status != 200:
            raise RuntimeError(reply.body)
        return time.perf_counter() - began

    alone, beside = min(seconds_for(clip) for _ in range(5)), []
    batch = min(seconds_for(one_batch_of(long)) for _ in range(2))
    upload = threading.Thread(target=lambda: print(f"the long upload: {seconds_for(long):.1f} s"))
    upload.start()
    while upload.is_alive():
        beside.append(seconds_for(clip))
        time.sleep(1)
    print(
        f"the clip alone: {alone:.2f} s; a full batch alone: {batch:.2f} s\n"
        f"{len(beside)} times beside it: median {statistics.median(beside):.2f} s, most {max(beside):.2f} s"
    )


def load_with_streams(server: Server, args: argparse.Namespace) -> Load:
    from live_client import LiveLoad

    samples = []
    for path in args.clips:
        with wave.open(str(path)) as clip:
            rate = clip.getframerate()
            samples.append(clip.readframes(clip.getnframes()))
    with LiveLoad(server, samples, rate, args.streams, pause=5) as streams:
        load = apply_load(
            server, [path.read_bytes() for path in args.clips], args.requests, args.clients, bytes(3 << 20)
        )
    load.outcomes.update({f"{kind} stream": count for kind, count in streams.outcomes.items()})
    load.wrong += streams.wrong
    return load


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/dsengine-serve")
    parser.add_argument("--model-path", required=True)
    parser.add_argument("--requests", type=int, default=256)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--faults", action="store_true", help="mix in corrupt, empty, oversized and abandoned uploads")
    parser.add_argument("--streams", type=int, default=0, help="as --faults, beside so many live clients, good and bad")
    parser.add_argument("--beside", type=Path, help="only time the first clip beside the upload of this long WAV file")
    parser.add_argument("clips", type=Path, nargs="+", help="audio files of under 2 MiB")
    args = parser.parse_args()

    clips = [path.read_bytes() for path in args.clips]
    if args.beside:
        with Server(
            args.program, "--model-path", args.model_path, "--max-upload-mib", 4096, "--max-seconds", 1e6
        ) as server:
            beside_long_upload(server, args.beside.read_bytes(), clips[0])
        return 0
    options = ["--model-path", args.model_path, "--max-upload-mib", 2]
    if args.streams:
        with Server(args.program, *options, "--max-streams", 2 * args.streams) as server:
            describe(f"{args.clients} clients and {args.streams} streams", load := load_with_streams(server, args))
        return 1 if load.wrong else 0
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
