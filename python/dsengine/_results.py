from dataclasses import dataclass
from typing import Any

from ._errors import Error, error_of


@dataclass(frozen=True, slots=True)
class Word:
    """Times are in seconds. A `speaker` needs a diarizer, a `speaker_name` its known voices, and a `channel` a
    recording whose channels were transcribed apart."""

    text: str
    start: float
    end: float
    confidence: float
    speaker: int | None = None
    speaker_name: str | None = None
    channel: int | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    start: float
    end: float
    speaker: int
    speaker_name: str | None = None


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str
    score: float


@dataclass(frozen=True, slots=True)
class Transcript:
    """`capped` says that a search reached its length limit, so the text may be cut off or repeat itself."""

    text: str
    words: list[Word]
    turns: list[Turn]
    hypotheses: list[Hypothesis]
    language: str | None
    capped: bool

    def __str__(self) -> str:
        return self.text


def copy_of(item: Any) -> Transcript | Error:
    """Of a ds_item."""
    if item.status:
        return error_of(item.status, item.error)
    known = item.speaker_names[: item.speaker_name_count]
    names = {speaker: name.decode(errors="replace") for speaker, name in enumerate(known) if name}
    words = [
        Word(
            word.text.decode(errors="replace"),
            word.start,
            word.end,
            word.confidence,
            word.speaker if word.speaker >= 0 else None,
            names.get(word.speaker),
            channel if channel >= 0 else None,
        )
        for word, channel in zip(item.words[: item.word_count], item.word_channels[: item.word_count], strict=True)
    ]
    return Transcript(
        item.text.decode(errors="replace"),
        words,
        [Turn(turn.start, turn.end, turn.speaker, names.get(turn.speaker)) for turn in item.turns[: item.turn_count]],
        [Hypothesis(h.text.decode(errors="replace"), h.score) for h in item.hypotheses[: item.hypothesis_count]],
        item.language.decode() or None,
        bool(item.capped),
    )
