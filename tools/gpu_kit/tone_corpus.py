#!/usr/bin/env python3
"""Writes train.csv, test.csv and their clips into a folder: a language of tones that a tiny model learns in seconds."""

import math
import random
import struct
import sys
import wave
from pathlib import Path

RATE = 8000
HERTZ = {" ": 300, "a": 800, "b": 1300, "c": 1800, "d": 2300, "e": 2800}


def write_clip(path: Path, text: str) -> None:
    samples = [0] * (RATE // 50)
    for letter in text:
        samples += [round(13000 * math.sin(math.tau * HERTZ[letter] * i / RATE)) for i in range(RATE * 6 // 100)]
        samples += [0] * (RATE // 25)
    with wave.open(str(path), "wb") as clip:
        clip.setparams((1, 2, RATE, len(samples), "NONE", ""))
        clip.writeframes(struct.pack(f"<{len(samples)}h", *samples))


def write_set(folder: Path, name: str, count: int) -> None:
    draw = random.Random(name)
    rows = ["audio,text"]
    for index in range(count):
        text = " ".join("".join(draw.choices("abcde", k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3)))
        write_clip(folder / f"{name}{index}.wav", text)
        rows.append(f"{name}{index}.wav,{text}")
    (folder / f"{name}.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    write_set(Path(sys.argv[1]), "train", 80)
    write_set(Path(sys.argv[1]), "test", 20)
