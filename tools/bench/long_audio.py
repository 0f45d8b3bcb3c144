#!/usr/bin/env python3
"""Joins a manifest's utterances end to end, and prints what dsengine-transcribe makes of recordings of several lengths.

The manifest is a CSV file with the columns audio and text, whose clips have one channel and one sample rate. They are
repeated in order until a recording is long enough. For scoring, a word belongs to the utterance in which its middle
lies. The same utterances are also transcribed one by one. It needs the soundfile package. Further options go to
dsengine-transcribe.

  long_audio.py --model-path run/model.safetensors --manifest an4/test.csv --minutes 12 120
"""

import argparse
import bisect
import csv
import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import soundfile

HERE = Path(__file__).resolve().parent


def join_clips(clips: list[Path], minutes: float, path: Path) -> list[float]:
    """Write the recording, and return the second at which each of its utterances ends."""
    rate = soundfile.info(clips[0]).samplerate
    ends: list[float] = []
    with soundfile.SoundFile(path, "w", rate, 1, "PCM_16") as recording:
        for clip in itertools.cycle(clips):
            recording.write(soundfile.read(clip, dtype="int16")[0])
            ends.append(recording.frames / rate)
            if ends[-1] >= 60 * minutes:
                break
    return ends


def word_error_rate(programs: Path, references: list[str], hypotheses: list[str], folder: Path) -> float:
    for name, texts in (("ref", references), ("hyp", hypotheses)):
        (folder / name).write_text("".join(f"u{index} {text}\n" for index, text in enumerate(texts)))
    files = ["--ref", str(folder / "ref"), "--hyp", str(folder / "hyp")]
    return float(json.loads(subprocess.check_output([programs / "dsengine-eval", *files, "--json"]))["wer"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--programs", type=Path, default=HERE.parents[1] / "build/bin", help="default: the checkout's build")
    add("--manifest", type=Path, required=True)
    add("--minutes", type=float, nargs="+", default=[12, 120], help="default: 12 120")
    args, options = parser.parse_known_args()

    with args.manifest.open(newline="") as file:
        rows = list(csv.DictReader(file))
    clips = [args.manifest.parent / row["audio"] for row in rows]
    transcribe = [str(args.programs / "dsengine-transcribe"), "--format", "json", *options]
    alone = [json.loads(line)["text"] for line in subprocess.check_output([*transcribe, *map(str, clips)]).splitlines()]

    print("| Minutes | Time, s | Peak MiB | WER | WER one by one |\n|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recording, usage = folder / "joined.wav", folder / "usage"
        for minutes in args.minutes:
            ends = join_clips(clips, minutes, recording)
            # A child of this process would count this one's memory as its own.
            timed = ["/usr/bin/time", "-f", "%e %M", "-o", str(usage), *transcribe, str(recording)]
            heard: list[list[str]] = [[] for _ in ends]
            for word in json.loads(subprocess.check_output(timed))["words"]:
                heard[bisect.bisect(ends[:-1], (word["start"] + word["end"]) / 2)].append(word["word"])
            seconds, kib = usage.read_text().split()
            references = [rows[index % len(rows)]["text"] for index in range(len(ends))]
            joined = word_error_rate(args.programs, references, [" ".join(words) for words in heard], folder)
            apart = word_error_rate(args.programs, references, (alone * len(ends))[: len(ends)], folder)
            print(f"| {minutes:g} | {seconds} | {int(kib) >> 10} | {joined:.2f} | {apart:.2f} |", flush=True)


if __name__ == "__main__":
    main()
