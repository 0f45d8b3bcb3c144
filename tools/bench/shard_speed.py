#!/usr/bin/env python3
"""Packs a manifest, and times reading from the shards beside reading from its files.

The model is tiny, so that training waits for its data. The two sides take turns, and each one's best time counts.

  shard_speed.py an4/train.csv
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from batch_options import positive_int
from startup import output_of

TINY_MODEL = ["--hidden-layers", "1", "--hidden-size", "16", "--conv-channels", "2,2", "--devices", "cpu"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest")
    parser.add_argument("--rounds", type=positive_int, default=3)
    parser.add_argument("--programs", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin")
    options = parser.parse_args()
    bench, data, train = (options.programs / f"dsengine-{name}" for name in ("bench", "data", "train"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DSENGINE_INDEX_FOLDER"] = str(folder / "index")
        output_of([data, "pack", "--manifest", options.manifest, "--out", folder / "shards", "--shard-mib", "4"])
        sides = {"Files": options.manifest, "Shards": str(folder / "shards")}
        rates: dict[str, list[float]] = {side: [] for side in sides}
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        for turn in range(options.rounds):
            for side, manifest in sides.items():
                report = output_of([bench, "--mode", "features", "--log-mel", "--manifest", manifest, "--steps", "2"])
                rates[side].append(json.loads(report)["audio_s_per_s"])
                start = time.perf_counter()
                run = folder / f"{side}-{turn}"
                output_of([train, "--train-manifest", manifest, "--save-folder", run, "--epochs", "2", *TINY_MODEL])
                seconds[side].append(time.perf_counter() - start)
    print("| From | One core's log-mel features, times real time | Two epochs |\n|---|--:|--:|")
    for side in sides:
        print(f"| {side} | {max(rates[side]):,.0f} | {min(seconds[side]):.2f} s |")


if __name__ == "__main__":
    main()
