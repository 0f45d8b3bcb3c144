#!/usr/bin/env python3
"""Checks that includes point one way: to a lower layer, and never in a circle between folders."""

import graphlib
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

# Each layer, and the ones that it may include. A layer has all folders below it that no longer name claims.
BASE = ["common"]
DEVICE = [*BASE, "kernels", "engine/core", "engine/ops", "engine/nn"]
MODEL = [*DEVICE, "data", "engine/io", "engine/lm", "engine/decode", "engine/model"]
INFER = [*MODEL, "engine/metrics", "engine/comm", "engine/runner", "engine/infer"]
LAYERS = {
    "common": [],
    "hub": BASE,
    "data": BASE,
    "kernels": BASE,
    "engine/core": [*BASE, "kernels"],
    "engine/ops": DEVICE[:3],
    "engine/nn": DEVICE,
    "engine/optim": DEVICE,
    "engine/comm": DEVICE[:3],
    "engine/io": DEVICE[:3],
    "engine/lm": BASE,
    "engine/report": BASE,
    "engine/metrics": [*BASE, "data"],
    "engine/decode": [*DEVICE, "engine/lm"],
    "engine/model": MODEL,
    "engine/runner": [*MODEL, "engine/comm"],
    "engine/infer": INFER,
    "engine": ["common", "kernels", "data", "engine*"],
    "models": [*INFER, "hub"],
    "tools": ["*"],
}
INCLUDE = re.compile(r'^#include "([^"]+/[^"]+)"', re.MULTILINE)


def layer_of(path: Path) -> str | None:
    return next((str(folder) for folder in path.parents if str(folder) in LAYERS), None)


def find_faults(sources: dict[Path, str]) -> list[str]:
    faults = []
    uses: dict[Path, set[Path]] = {}
    for source, text in sources.items():
        layer = layer_of(source)
        if layer is None:
            continue
        for header in map(Path, INCLUDE.findall(text)):
            other = layer_of(header) or header.parts[0]
            if other != layer and not any(fnmatchcase(other, allowed) for allowed in LAYERS[layer]):
                faults.append(f"{source} includes {header}, but {layer} may not use {other}")
            if header.parent != source.parent:
                uses.setdefault(source.parent, set()).add(header.parent)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append("these folders include each other: " + " -> ".join(map(str, reversed(error.args[1]))))
    return faults


def main() -> int:
    faults = find_faults({Path(name): Path(name).read_text() for name in sys.argv[1:]})
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
