#!/usr/bin/env python3
"""Measures how much speech dsengine-diarize --voices gives the right name, or rightly none.

In each trial seven people take turns of 2 to 6 s. Five of them are enrolled, from audio that the conversation lacks.
The manifest is a CSV file with the columns audio and speaker. Other arguments go to dsengine-diarize. It needs the
numpy and soundfile packages.

  known_voices.py --manifest voices.csv --model-path diarizer.safetensors
"""

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import soundfile
from two_party_calls import Samples, Turn, read_voices, write_call

PEOPLE, ENROLLED, PAUSE = 7, 5, 0.3


def conversation(voices: dict[str, Samples], rate: int, rng: random.Random) -> list[Turn]:
    left = dict(voices)
    turns: list[Turn] = []
    while talkers := [speaker for speaker, rest in left.items() if len(rest) >= 2 * rate]:
        speaker, length = rng.choice(talkers), round(rng.uniform(2, 6) * rate)
        turns.append(Turn(speaker, (turns[-1].end if turns else 0) + round(PAUSE * rate), left[speaker][:length]))
        left[speaker] = left[speaker][length:]
    return turns


def outcomes(rttm: str, turns: list[Turn], rate: int, enrolled: list[str]) -> Counter[str]:
    """Count the samples that were found to be speech."""
    counts: Counter[str] = Counter()
    for fields in map(str.split, rttm.splitlines()):
        start, end = round(float(fields[3]) * rate), round((float(fields[3]) + float(fields[4])) * rate)
        for turn in turns:
            if fields[7] in enrolled:
                outcome = "right" if fields[7] == turn.speaker else "a wrong name"
            else:
                outcome = "no name, though enrolled" if turn.speaker in enrolled else "right"
            counts[outcome] += max(min(end, turn.end) - max(start, turn.start), 0)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--manifest", type=Path, required=True)
    add("--sample-seconds", type=float, default=10, help="of each enrolled voice; default: 10")
    add("--trials", type=int, default=3, help="default: 3")
    add("--diarize", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/dsengine-diarize")
    args, others = parser.parse_known_args()
    voices, rate = read_voices(args.manifest)
    sample = round(args.sample_seconds * rate)
    voices = {speaker: voice for speaker, voice in voices.items() if len(voice) >= 2 * sample}
    if len(voices) < PEOPLE:
        parser.error(f"{args.manifest} needs {PEOPLE} speakers with {2 * args.sample_seconds:g} s of audio each")

    total: Counter[str] = Counter()
    for trial in range(args.trials):
        rng = random.Random(trial)
        people = rng.sample(sorted(voices), PEOPLE)
        turns = conversation({speaker: voices[speaker][sample:] for speaker in people}, rate, rng)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "voices").mkdir()
            for speaker in people[:ENROLLED]:
                soundfile.write(folder / f"voices/{speaker}.wav", voices[speaker][:sample], rate)
            write_call(folder / "talk", turns, rate)
            command = [args.diarize, "--voices", folder / "voices", *others, folder / "talk.wav"]
            rttm = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        total += outcomes(rttm, turns, rate, people[:ENROLLED])
    for outcome, samples in total.most_common():
        print(f"{outcome}: {samples / total.total():.2%}")


if __name__ == "__main__":
    main()
