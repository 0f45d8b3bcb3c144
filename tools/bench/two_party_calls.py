#!/usr/bin/env python3
"""Mixes two-party calls without dsengine's simulator, to see whether a diarizer has learnt that simulator's habits.

The two people take turns of 2 to 4 s. A turn is cut anywhere in an utterance and is labelled whole, with any pause that
it holds. The manifest is a CSV file with the columns audio and speaker, whose clips have one channel and one sample
rate. The result is a folder of WAV and RTTM files, for dsengine-eval --test-manifest. It needs the numpy and soundfile
packages.

  two_party_calls.py --manifest voices/test.csv --out calls
  two_party_calls.py --manifest voices/test.csv --out plain-calls --overlap 0 --no-pauses
"""

import argparse
import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soundfile
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float64]

# In seconds.
SHORTEST_TURN, LONGEST_TURN, LONGEST_GAP = 2.0, 4.0, 0.5


@dataclass(frozen=True)
class Turn:
    speaker: str
    start: int
    samples: Samples

    @property
    def end(self) -> int:
        return self.start + len(self.samples)


def without_pauses(samples: Samples, rate: int) -> Samples:
    """Keep what lies within 50 ms of a sound that is at most 25 dB under the loud ones."""
    size, reach = rate // 100, 5
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = frames.var(axis=1)
    loud = power > np.percentile(power, 95) / 10**2.5
    near_loud = np.convolve(loud, np.ones(2 * reach + 1))[reach:-reach] > 0
    return np.asarray(frames[near_loud].ravel())


def read_voices(manifest: Path) -> tuple[dict[str, Samples], int]:
    """Return each speaker's clips joined, and their rate."""
    clips: dict[str, list[Samples]] = {}
    rates = set()
    with manifest.open(newline="") as file:
        for row in csv.DictReader(file):
            samples, rate = soundfile.read(manifest.parent / row["audio"])
            clips.setdefault(row["speaker"], []).append(samples)
            rates.add(rate)
    if len(rates) != 1:
        raise SystemExit(f"{manifest} needs clips of one sample rate, but has {sorted(rates)}")
    return {speaker: np.concatenate(own) for speaker, own in clips.items()}, rates.pop()


def draw_call(voices: dict[str, Samples], rate: int, seconds: float, overlap: float, rng: random.Random) -> list[Turn]:
    pair = rng.sample(sorted(voices), 2)
    turns: list[Turn] = []
    start = 0
    while start < seconds * rate:
        speaker = pair[len(turns) % 2]
        voice = voices[speaker]
        length = min(round(rng.uniform(SHORTEST_TURN, LONGEST_TURN) * rate), len(voice))
        first = int(rng.random() * (len(voice) - length))
        turns.append(Turn(speaker, start, voice[first : first + length]))
        free_from = turns[-2].end if len(turns) > 1 else 0  # nobody talks over themselves
        start = max(turns[-1].end + round(rng.uniform(-overlap, LONGEST_GAP) * rate), free_from)
    return turns


def write_call(stem: Path, turns: list[Turn], rate: int) -> tuple[int, int]:
    """Return the samples in which anyone talks, and in which both do."""
    mixture = np.zeros(max(turn.end for turn in turns))
    talking = np.zeros(len(mixture), dtype=int)
    with stem.with_suffix(".rttm").open("w") as rttm:
        for turn in turns:
            mixture[turn.start : turn.end] += turn.samples
            talking[turn.start : turn.end] += 1
            times = f"{turn.start / rate:.3f} {len(turn.samples) / rate:.3f}"
            print(f"SPEAKER {stem.name} 1 {times} <NA> <NA> {turn.speaker} <NA> <NA>", file=rttm)
    soundfile.write(stem.with_suffix(".wav"), mixture / max(1, np.abs(mixture).max()), rate)
    return int((talking > 0).sum()), int((talking > 1).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--manifest", type=Path, required=True)
    add("--out", type=Path, required=True, help="a new folder")
    add("--count", type=int, default=100, help="default: 100")
    add("--seconds", type=float, default=60, help="no turn starts later; default: 60")
    add("--overlap", type=float, default=2.5, help="most seconds by which an answer comes early; default: 2.5")
    add("--pauses", action=argparse.BooleanOptionalAction, default=True, help="keep the pauses inside utterances")
    add("--seed", type=int, default=1, help="default: 1")
    args = parser.parse_args()
    if args.count < 1 or args.seconds <= 0 or args.overlap < 0:
        parser.error("--count and --seconds must be positive, and --overlap may not be negative")
    if args.out.exists():
        parser.error(f"{args.out} exists")

    voices, rate = read_voices(args.manifest)
    # The same people make the calls with pauses and without.
    voices = {speaker: voice for speaker, voice in voices.items() if len(voice) >= LONGEST_TURN * rate}
    if len(voices) < 2:
        parser.error(f"{args.manifest} needs two speakers with {LONGEST_TURN:g} s of audio each")
    if not args.pauses:
        voices = {speaker: without_pauses(voice, rate) for speaker, voice in voices.items()}

    args.out.mkdir(parents=True)
    speech = overlapped = 0
    for number in range(1, args.count + 1):
        turns = draw_call(voices, rate, args.seconds, args.overlap, random.Random(f"{args.seed} {number}"))
        anyone, both = write_call(args.out / f"call{number:04}", turns, rate)
        speech += anyone
        overlapped += both
    print(f"{args.out}: {args.count} calls; both people talk in {overlapped / speech:.1%} of the speech")


if __name__ == "__main__":
    main()
