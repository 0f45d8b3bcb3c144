"""The command-line options that choose a benchmark's model and batch, for compare.py and the baselines."""

import argparse

RECURRENT_MODELS = ["ds2-gru", "ds2-lstm", "ds2-small"]
MODELS = [*RECURRENT_MODELS, "transformer", "eend"]
WHISPER_MODELS = ["whisper-base", "whisper-small"]
# Those added need transformers.
ALL_MODELS = [*MODELS, "wav2vec2-base", "conformer", "fastconformer", "transducer", "parakeet-tdt", *WHISPER_MODELS]


def positive_int(text: str) -> int:
    """Parse a command-line integer of at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def frame_counts(text: str) -> list[int]:
    """Parse a comma-separated list of frame counts."""
    return [positive_int(item) for item in text.split(",")]


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose_lengths() reads."""
    add = parser.add_argument
    add("--batch", type=positive_int, default=8, help="utterances, evenly spaced in length (default: 8)")
    add("--min-seconds", type=float, help="shortest utterance (default: 1; eend 50)")
    add("--max-seconds", type=float, help="longest utterance (default: 6; eend 50)")
    add("--lengths", type=frame_counts, help="frames of 10 ms (eend 100), such as 600,350; replaces the three above")


def frames_per_second(model: str) -> int:
    """Return the rate of a model's input frames."""
    return 10 if model == "eend" else 100


def evenly_spaced(count: int, shortest: float, longest: float) -> list[int]:
    """Return so many frame counts, longest first."""
    gap = (longest - shortest) / max(1, count - 1)
    return sorted((round(longest - i * gap) for i in range(count)), reverse=True)


def choose_lengths(args: argparse.Namespace, model: str) -> list[int]:
    """Return the utterances' lengths in the model's frames, longest first."""
    if args.lengths:
        return sorted(args.lengths, reverse=True)
    shortest, longest = (50.0, 50.0) if model == "eend" else (1.0, 6.0)
    low = shortest if args.min_seconds is None else args.min_seconds
    high = longest if args.max_seconds is None else args.max_seconds
    return evenly_spaced(args.batch, low * frames_per_second(model), high * frames_per_second(model))
