#!/usr/bin/env python3
"""Joins clips into one recording, spoils a tenth of their text, and scores what dsengine-data align keeps.

The manifest is a CSV file with the columns audio, text and speaker, whose clips have one channel and one sample rate.
They are joined in a random order, a speaker at a time, and repeat until the recording is long enough. Errors are drawn
anew for each repeat, in equal parts wrong, missing and added. They are whole clips' texts (sentences), or single words
anywhere (words). Wrong and added words are drawn from the clips' own, by their frequency.

The truth is each clip's real text, timed on that clip alone by dsengine-transcribe --align with --timer, a CTC model.
A word is in a piece if its middle is.

  Good speech  The time of the spoken words that the spoilt text still has, whatever happened to their neighbours.
  Wrong words  Substitutions, insertions and deletions between each kept piece's text and the words that are in it,
               over the kept words. So a bad cut counts, and so does speech that the piece's text lacks.

It needs the soundfile package. Further options go to dsengine-data align.

  rough_text.py --manifest librispeech/test.csv --model-path hf:nvidia/parakeet-tdt-0.6b-v3 --errors words
"""

import argparse
import bisect
import csv
import json
import random
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import soundfile

HERE = Path(__file__).resolve().parent
FAULTS = ("wrong", "missing", "added")
# CTC marks a word more briefly than it sounds.
WORD_TAIL_SECONDS = 0.15


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    end: float
    good: bool = True

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class Clip:
    path: Path
    speaker: str
    words: list[Word]


def timed_clips(args: argparse.Namespace, folder: Path) -> list[Clip]:
    with args.manifest.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if not args.speakers or row["speaker"] in args.speakers]
    paths = [args.manifest.parent / row["audio"] for row in rows]
    for path, row in zip(paths, rows, strict=True):
        (folder / f"{path.stem}.txt").write_text(row["text"])
    align = ["--model-path", args.timer, "--align", str(folder), "--format", "json", *map(str, paths)]
    lines = subprocess.check_output([args.programs / "dsengine-transcribe", *align]).splitlines()
    clips = []
    for path, row, line in zip(paths, rows, map(json.loads, lines), strict=True):
        limits = [word["start"] for word in line["words"][1:]] + [line["duration"]]
        words = [
            Word(word["word"], word["start"], min(word["end"] + WORD_TAIL_SECONDS, limit))
            for word, limit in zip(line["words"], limits, strict=True)
        ]
        clips.append(Clip(path, row["speaker"], words))
    return clips


def join_clips(clips: list[Clip], minutes: float, draw: random.Random, path: Path) -> list[list[Word]]:
    """Write the recording, and return the words of each clip in it."""
    rate = soundfile.info(clips[0].path).samplerate
    sentences: list[list[Word]] = []
    with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as recording:
        while True:
            for clip in sorted(draw.sample(clips, len(clips)), key=lambda clip: clip.speaker):
                now = recording.frames / rate
                if now >= 60 * minutes:
                    return sentences
                sentences.append([replace(word, start=word.start + now, end=word.end + now) for word in clip.words])
                recording.write(soundfile.read(clip.path, dtype="int16")[0])


def spoil(units: list[list[Word]], share: float, draw: random.Random) -> tuple[list[list[str]], list[Word]]:
    """Return the text of each unit with `share` of them spoilt, and the spoken words marked as good or not."""
    vocabulary = [word.text for unit in units for word in unit]
    chosen = draw.sample(range(len(units)), round(share * len(units)))
    faults = {index: FAULTS[count % len(FAULTS)] for count, index in enumerate(chosen)}
    texts, spoken = [], []
    for index, unit in enumerate(units):
        said, fault = [word.text for word in unit], faults.get(index)
        other = said
        while fault and other == said:
            other = draw.choices(vocabulary, k=len(said))
        texts.append({None: said, "wrong": other, "missing": [], "added": said + other}[fault])
        spoken += [replace(word, good=fault in (None, "added")) for word in unit]
    return texts, spoken


def edit_distance(left: list[str], right: list[str]) -> int:
    row = list(range(len(right) + 1))
    for i, word in enumerate(left, 1):
        above, row = row, [i]
        for j, other in enumerate(right, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def score(manifest: Path, spoken: list[Word]) -> str:
    middles = [word.middle for word in spoken]
    pieces = [json.loads(line) for line in manifest.read_text().splitlines()]
    kept_seconds, kept_words, wrong_words = 0.0, 0, 0
    for piece in pieces:
        start, end = piece["offset"], piece["offset"] + piece["duration"]
        inside = spoken[bisect.bisect(middles, start) : bisect.bisect(middles, end)]
        kept_seconds += sum(word.end - word.start for word in inside if word.good)
        kept_words += len(piece["text"].split())
        wrong_words += edit_distance(piece["text"].split(), [word.text for word in inside])
    good_seconds = sum(word.end - word.start for word in spoken if word.good)
    mean_seconds = sum(piece["duration"] for piece in pieces) / len(pieces)
    return f"{kept_seconds / good_seconds:.1%} | {wrong_words / kept_words:.2%} | {len(pieces)} | {mean_seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--programs", type=Path, default=HERE.parents[1] / "build/bin", help="default: the checkout's build")
    add("--manifest", type=Path, required=True)
    add("--speakers", nargs="+", help="default: all")
    add("--timer", default="hf:facebook/wav2vec2-base-960h", help="default: %(default)s")
    add("--minutes", type=float, default=60, help="default: %(default)s")
    add("--errors", nargs="+", choices=["sentences", "words"], default=["sentences", "words"], help="default: both")
    add("--share", type=float, default=0.1, help="of the text that is spoilt; default: %(default)s")
    add("--seed", type=int, default=1, help="default: %(default)s")
    args, options = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recording, text, kept, usage = (folder / part for part in ("joined.wav", "joined.txt", "kept.jsonl", "usage"))
        sentences = join_clips(timed_clips(args, folder), args.minutes, random.Random(args.seed), recording)
        print("| Errors | Good speech kept | Wrong words | Pieces | Mean seconds | Time, s | Peak MiB |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for errors in args.errors:
            units = sentences if errors == "sentences" else [[word] for words in sentences for word in words]
            texts, spoken = spoil(units, args.share, random.Random(args.seed))
            # With no sign of where a clip ends.
            text.write_text("".join(f"{word}\n" for words in texts for word in words))
            align = [str(args.programs / "dsengine-data"), "align", str(recording), str(text), "--out", str(kept)]
            timed = ["/usr/bin/time", "-f", "%e %M", "-o", str(usage), *align, "--overwrite", *options]
            subprocess.run(timed, check=True, stdout=2)
            seconds, kib = usage.read_text().split()
            print(f"| {errors} | {score(kept, spoken)} | {float(seconds):.0f} | {int(kib) >> 10} |", flush=True)


if __name__ == "__main__":
    main()
