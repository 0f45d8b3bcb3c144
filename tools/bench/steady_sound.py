#!/usr/bin/env python3
"""Puts speech under steady sounds, and prints the WER of dsengine-transcribe, which cuts, and of dsengine-eval.

The manifest is a CSV file with the columns audio, text and speaker, whose clips have one channel. Each speaker's first
clips are joined into one recording. It needs the numpy and soundfile packages. Further options go to both programs.

  steady_sound.py --model-path hf:facebook/wav2vec2-base-960h --manifest librispeech/test.csv --speakers 367 533
"""

import argparse
import csv
import json
import subprocess
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soundfile
from long_audio import HERE, word_error_rate
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float64]

TONES = {"tone": [880.0], "chord": [196.0, 246.94, 293.66, 392.0], "hum": [60.0 * k for k in (1, 2, 3, 5, 7)]}
# The amplitude of each noise falls as this power of the frequency.
SLOPES = {"rumble": 1.0, "pink": 0.5, "white": 0.0}


def steady_sound(kind: str, count: int, rate: int) -> Samples:
    if kind in TONES:
        return np.asarray(np.sin(2 * np.pi * np.outer(TONES[kind], np.arange(count) / rate)).sum(axis=0))
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(count))
    return np.fft.irfft(spectrum / np.maximum(np.fft.rfftfreq(count, 1 / rate), 40) ** SLOPES[kind], count)


def reading_of(manifest: Path, speaker: str, seconds: float) -> tuple[Samples, int, str]:
    """Return its samples, their rate and its text."""
    with manifest.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["speaker"] == speaker]
    clips, texts = [], []
    for row in rows:
        samples, rate = soundfile.read(manifest.parent / row["audio"])
        clips.append(samples)
        texts.append(row["text"])
        if sum(map(len, clips)) >= seconds * rate:
            break
    return np.concatenate(clips), rate, " ".join(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--programs", type=Path, default=HERE.parents[1] / "build/bin", help="default: the checkout's build")
    add("--manifest", type=Path, required=True)
    add("--speakers", nargs="+", required=True)
    add("--seconds", type=float, default=35, help="least length of a recording; default: 35")
    add("--sounds", nargs="+", choices=[*TONES, *SLOPES], default=[*TONES, *SLOPES], help="default: all")
    add("--snr", type=float, nargs="+", default=[15, 0], help="in dB; default: 15 0")
    args, options = parser.parse_known_args()
    readings = [reading_of(args.manifest, speaker, args.seconds) for speaker in args.speakers]
    references = [text for _, _, text in readings]

    print("| Sound | SNR, dB | WER uncut | WER cut |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recordings, manifest = [folder / f"{index}.wav" for index in range(len(readings))], folder / "uncut.csv"
        with manifest.open("w", newline="") as file:
            csv.writer(file).writerows([("audio", "text"), *zip(recordings, references, strict=True)])
        for kind in args.sounds:
            for snr in args.snr:
                for path, (speech, rate, _) in zip(recordings, readings, strict=True):
                    sound = steady_sound(kind, len(speech), rate)
                    mixture = speech + sound * speech.std() / sound.std() / 10 ** (snr / 20)
                    soundfile.write(path, mixture / max(1, np.abs(mixture).max()), rate)
                evaluate = [args.programs / "dsengine-eval", "--test-manifest", manifest, "--json", *options]
                uncut = json.loads(subprocess.check_output(evaluate))["wer"]
                transcribe = [args.programs / "dsengine-transcribe", *recordings, "--format", "json", *options]
                texts = [json.loads(line)["text"] for line in subprocess.check_output(transcribe).splitlines()]
                cut = word_error_rate(args.programs, references, texts, folder)
                print(f"| {kind} | {snr:g} | {uncut:.1f} | {cut:.1f} |", flush=True)


if __name__ == "__main__":
    main()
