#!/usr/bin/env python3
"""Times how soon dsengine-train takes its first step on millions of rows in shards, and how much memory it needs.

One shard of 1,000 utterances, of 4 to 20 seconds and 15 characters a second, is linked as often as it takes. Its audio
is 8-bit at 1 kHz, so that it fits in the system's cache: the first run's time leaves out the disk. Memory is the most
that no file holds, less that of a run on the one shard. Other arguments go to dsengine-train.

  large_index.py --rows 3000000 30000000
"""

import argparse
import io
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import wave
from pathlib import Path

ROWS_IN_SHARD, RATE = 1000, 1000
TINY_MODEL = ["--hidden-layers", "1", "--hidden-size", "32", "--batch-size", "4"]


def write_shard(path: Path) -> None:
    draw = random.Random(0)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for row in range(ROWS_IN_SHARD):
            seconds = draw.uniform(4, 20)
            audio = io.BytesIO()
            with wave.open(audio, "wb") as clip:
                clip.setparams((1, 1, RATE, 0, "NONE", ""))
                clip.writeframes(draw.randbytes(int(seconds * RATE)))
            text = " ".join("".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=5)) for _ in range(int(2.5 * seconds)))
            for ending, data in (("wav", audio.getvalue()), ("txt", text.encode())):
                member = tarfile.TarInfo(f"{row:06}.{ending}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


def first_step(command: list[str], run: Path) -> tuple[float, int]:
    """The seconds until the first step has ended, and the most private bytes until then."""
    log, most = run / "metrics.jsonl", 0
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--save-folder", run], stdout=errors, stderr=errors)
        while not (log.exists() and '"lr"' in log.read_text()):
            if process.poll() is not None:
                errors.seek(0)
                sys.exit(f"large_index.py: the run ended early:\n{errors.read()[-2000:]}")
            private = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            most = max(most, int(private[1]) << 10 if private else 0)
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        process.kill()
        process.wait()
    return seconds, most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000_000])
    parser.add_argument("--programs", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin")
    options, others = parser.parse_known_args()
    print("| Rows | First run | Its memory | Later run | Its memory | Bytes a row | Index on disk |")
    print("|---" * 7 + "|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            os.environ["DSENGINE_INDEX_FOLDER"] = str(folder / "index")
            write_shard(folder / "one.tar")
            (folder / "shards").mkdir()
            for number in range(rows // ROWS_IN_SHARD):
                (folder / f"shards/shard-{number:06}.tar").symlink_to(folder / "one.tar")
            train = [str(options.programs / "dsengine-train"), *(others or TINY_MODEL), "--train-manifest"]
            _, base = first_step([*train, str(folder / "one.tar")], folder / "small")
            cells = [f"{rows:,}"]
            for run in ("first", "later"):
                seconds, most = first_step([*train, str(folder / "shards")], folder / run)
                cells += [f"{seconds:.1f} s", f"{(most - base) >> 20:,} MiB"]
            on_disk = sum(path.stat().st_size for path in (folder / "index").rglob("*"))
            cells += [f"{(most - base) / rows:.1f}", f"{on_disk / (1 << 30):.1f} GiB"]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
