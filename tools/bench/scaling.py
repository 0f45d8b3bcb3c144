#!/usr/bin/env python3
"""Prints how a training step's time and memory grow at ten times the batch and at ten times the length.

The growth of the model's own arithmetic is beside them.
"""

import argparse

from batch_options import MODELS, positive_int
from cases import HERE
from race import Contender, step_time
from results import peak_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bench", default=str(HERE.parents[1] / "build/bin/dsengine-bench"), help="default: the checkout's build")
    add("--devices", default="cpu")
    add("--batch", type=positive_int, default=2, help="utterances at the start (default: 2)")
    add("--frames", type=positive_int, default=300, help="of each (default: 300)")
    add("--steps", type=positive_int, default=2, help="timed steps (default: 2)")
    args = parser.parse_args()

    batches = [[args.frames] * args.batch, [args.frames] * (10 * args.batch), [10 * args.frames] * args.batch]
    print("| Model | Batch × 10: arithmetic | Time | Memory | Length × 10: arithmetic | Time | Memory |")
    print("|---" + "|--:" * 6 + "|")
    for name in MODELS:
        costs = []
        for lengths in batches:
            flags = ["--model", name, "--devices", args.devices, "--lengths", ",".join(map(str, lengths))]
            report = Contender(name, [args.bench, *flags]).run(args.steps)
            costs.append((report["useful_gflop"], step_time(report), peak_memory(report)))
        cells = [f"{large / small:.1f}×" for cost in costs[1:] for large, small in zip(cost, costs[0], strict=True)]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
