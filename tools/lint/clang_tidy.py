#!/usr/bin/env python3
"""Runs clang-tidy once on each source file, and remembers which inputs passed.

Headers are checked through the sources that include them. clang-tidy cannot parse NVIDIA's device headers, so a .cu
file is checked as the simulator compiles it: as plain C++.

Nearly all of clang-tidy's time goes into the standard library's and GoogleTest's headers. So files are checked in
batches, each joined into one translation unit.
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
from dataclasses import dataclass
from pathlib import Path

Command = list[str]

CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
BATCH_SIZE = 16
DECLARATION = re.compile(r"^(?!namespace|template)\w[\w:<>,&* ]*? [&*]?(\w+)(?:\(|\{| [{=]| : | final|;)", re.MULTILINE)


def host_commands(build: Path) -> dict[Path, Command]:
    """Return each file's first host compiler and flags, without its input, its output and -Werror."""
    commands: dict[Path, Command] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if Path(words[0]).name != "nvcc":
            flags = [word for word in words[: words.index("-o")] if word != "-Werror"]
            commands.setdefault(Path(entry["file"]).resolve(), flags)
    return commands


def command_for(source: Path, commands: dict[Path, Command]) -> Command | None:
    """A .cu file that only nvcc compiles borrows the flags of one that the simulator compiles."""
    if source in commands or source.suffix != ".cu":
        return commands.get(source)
    return next((command for other, command in commands.items() if other.suffix == ".cu"), None)


@dataclass(frozen=True)
class Source:
    path: Path
    command: tuple[str, ...]
    stamp: Path  # exists once this text has passed under these settings
    names: frozenset[str]  # what it declares at namespace scope, roughly


def describe(path: Path, command: Command, cache: Path, settings: bytes) -> Source:
    # Comments and macro definitions stay in the text, because both can change the verdict.
    text = subprocess.run([*command, "-E", "-C", "-dD", path], capture_output=True, check=False)
    digest = hashlib.sha256(settings + shlex.join(command).encode() + text.stdout + text.stderr).hexdigest()
    names = frozenset(DECLARATION.findall(path.read_text())) - {"run"}
    return Source(path, tuple(command), cache / digest, names)


def batches(sources: list[Source]) -> list[list[Source]]:
    """Put together files with the same flags whose private names do not clash."""
    groups: list[list[Source]] = []
    for source in sources:
        for group in groups:
            fits = len(group) < BATCH_SIZE and group[0].command == source.command
            if fits and not any(source.names & other.names for other in group):
                group.append(source)
                break
        else:
            groups.append([source])
    return sorted(groups, key=len, reverse=True)


def run_clang_tidy(group: list[Source]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{source.path}"  // NOLINT\n' for source in group)
        joined.flush()
        main_file = joined.name if len(group) > 1 else group[0].path
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", main_file, "--", *group[0].command[1:]]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def check(group: list[Source]) -> bool:
    """A batch can only pass. A file that it complains of is judged alone, since joining may have caused that."""
    started = time.monotonic()
    tidy = run_clang_tidy(group)
    passed = tidy.returncode == 0
    names = " ".join(os.path.relpath(source.path) for source in group)
    findings = "" if passed else f"\n{tidy.stdout}{tidy.stderr}" if len(group) == 1 else "  (splitting)"
    print(f"{time.monotonic() - started:5.1f} s  {names}{findings}", flush=True)
    if passed:
        for source in group:
            source.stamp.touch()
    if passed or len(group) == 1:
        return passed
    errors = "".join(line for line in tidy.stdout.splitlines() if ": error: " in line)
    suspects = [source for source in group if f"{source.path}:" in errors] or group
    rest = [source for source in group if source not in suspects]
    verdicts = [check([source]) for source in suspects] + ([check(rest)] if rest else [])
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output(["clang-tidy", "--version"]) + CONFIG.read_bytes()
    commands = host_commands(args.build)
    complete = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        described = []
        for path in (file.resolve() for file in args.files if file.suffix in (".cpp", ".cu")):
            if command := command_for(path, commands):
                described.append(pool.submit(describe, path, command, args.cache, settings))
            else:
                print(f"not in this build, so not checked: {os.path.relpath(path)}", flush=True)
                complete = os.environ.get("CI") != "true"
        unchecked = [source for future in described if not (source := future.result()).stamp.exists()]
        verdicts = list(pool.map(check, batches(unchecked)))
    return 0 if all(verdicts) and complete else 1


if __name__ == "__main__":
    sys.exit(main())
