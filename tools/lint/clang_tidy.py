#!/usr/bin/env python3
"""Runs clang-tidy once on each source file, and remembers which inputs passed.

Headers are checked through the sources that include them. clang-tidy cannot parse NVIDIA's device headers, so a .cu
file is checked as the simulator compiles it: as plain C++.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = list[str]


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


def check(source: Path, command: Command, cache: Path, settings: bytes) -> bool:
    """Check one file, unless the same text has passed under the same settings."""
    # Comments and macro definitions stay in the text, because both can change the verdict.
    text = subprocess.run([*command, "-E", "-C", "-dD", source], capture_output=True, check=False)
    stamp = cache / hashlib.sha256(settings + shlex.join(command).encode() + text.stdout).hexdigest()
    if text.returncode == 0 and stamp.exists():
        return True
    started = time.monotonic()
    tidy = subprocess.run(
        ["clang-tidy", "--quiet", source, "--", *command[1:]], capture_output=True, text=True, check=False
    )
    findings = "" if tidy.returncode == 0 else f"\n{tidy.stdout}{tidy.stderr}"
    print(f"{time.monotonic() - started:5.1f} s  {os.path.relpath(source)}{findings}", flush=True)
    if tidy.returncode == 0:
        stamp.touch()
    return tidy.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    settings = b"".join(subprocess.check_output(["clang-tidy", flag]) for flag in ("--version", "--dump-config"))
    commands = host_commands(args.build)
    sources = [file.resolve() for file in args.files if file.suffix in (".cpp", ".cu")]
    passed = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = []
        for source in sources:
            if command := command_for(source, commands):
                checks.append(pool.submit(check, source, command, args.cache, settings))
            else:
                print(f"not in this build, so not checked: {os.path.relpath(source)}", flush=True)
                passed = passed and os.environ.get("CI") != "true"
        return 0 if all(result.result() for result in checks) and passed else 1


if __name__ == "__main__":
    sys.exit(main())
