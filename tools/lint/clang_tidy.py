#!/usr/bin/env python3
"""Runs clang-tidy on the translation units of a unity build, and remembers which of them passed.

Nearly all of clang-tidy's time goes into the standard library's and GoogleTest's headers, so a target's sources are
checked joined, just as CI compiles them. Headers are checked through the sources that include them. clang-tidy cannot
parse NVIDIA's device headers, so a .cu file is checked as the simulator compiles it: as plain C++.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"  # several times faster than Debian's default, since it skips the system's headers
CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
CLASH_HINT = """\
These sources were joined into one translation unit, as CI compiles them. If each compiles alone, then two of them use
the same private name. Rename one, or give a test file its own namespace: see "Unity builds" in docs/contributing.md.
"""


@dataclass(frozen=True)
class Unit:
    name: str
    sources: list[Path]
    command: list[str]  # the compiler and its flags, without the input, the output and -Werror
    main_file: Path | None = None  # where joining the sources takes more than including them


def joined_in(file: Path) -> list[Path]:
    return [Path(source).resolve() for source in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE)]


def host_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words, file = shlex.split(entry["command"]), Path(entry["file"])
        if Path(words[0]).name == "nvcc":
            continue
        command = [word for word in words[: words.index("-o")] if word != "-Werror"]
        if file.parent.name == "Unity":
            units.append(Unit(file.parents[1].stem, joined_in(file), command))
        elif file.stem == "highway_unity":
            units.append(Unit(file.stem, joined_in(file), command, file.resolve()))
        else:
            units.append(Unit(os.path.relpath(file), [file.resolve()], command))
    return units


def check(unit: Unit, cache: Path, settings: bytes) -> bool:
    started = time.monotonic()
    joined = "".join(f'#include "{source}"  // NOLINT\n' for source in unit.sources)
    if unit.main_file:
        joined = unit.main_file.read_text()
    # Comments and macro definitions stay in the text, because both can change the verdict.
    preprocess = [*unit.command, "-E", "-C", "-dD", "-x", "c++", "-"]
    text = subprocess.run(preprocess, input=joined.encode(), capture_output=True, check=False)
    stamp = cache / hashlib.sha256(settings + shlex.join(unit.command).encode() + text.stdout + text.stderr).hexdigest()
    if stamp.exists():
        return True

    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as file:
        file.write(joined)
        file.flush()
        main_file = unit.main_file or file.name  # never a .cu file, which would be parsed as CUDA
        command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", main_file, "--", *unit.command[1:]]
        tidy = subprocess.run(command, capture_output=True, text=True, check=False)

    report = f"{time.monotonic() - started:5.1f} s  {unit.name}\n"
    if tidy.returncode == 0:
        stamp.touch()
    else:
        may_clash = len(unit.sources) > 1 and "[clang-diagnostic-" in tidy.stdout
        report += tidy.stdout + tidy.stderr + (CLASH_HINT if may_clash else "")
    print(report, end="", flush=True)
    return tidy.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a folder configured with CMAKE_UNITY_BUILD=ON")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+", help="each is checked with the rest of its target")
    args = parser.parse_args()

    wanted = {file.resolve() for file in args.files if file.suffix in (".cpp", ".cu")}
    units = host_units(args.build)
    simulated = next((unit for unit in units if unit.sources[0].suffix == ".cu"), None)
    complete = True
    for path in sorted(wanted.difference(*(unit.sources for unit in units))):
        if path.suffix == ".cu" and simulated:  # only nvcc compiles it, so it borrows the simulator's flags
            units.append(replace(simulated, name=os.path.relpath(path), sources=[path]))
        else:
            print(f"not in this build, so not checked: {os.path.relpath(path)}", flush=True)
            complete = os.environ.get("CI") != "true"
    units = [unit for unit in units if wanted.intersection(unit.sources)]
    units.sort(key=lambda unit: len(unit.sources), reverse=True)  # so that the cores finish together

    args.cache.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output([CLANG_TIDY, "--version"]) + CONFIG.read_bytes()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda unit: check(unit, args.cache, settings), units))
    return 0 if all(verdicts) and complete else 1


if __name__ == "__main__":
    sys.exit(main())
