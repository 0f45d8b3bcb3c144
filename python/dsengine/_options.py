"""Keyword arguments stand for the programs' options: beam_width=8 is --beam-width 8."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = FilePath | float | bool | Sequence[FilePath | float] | None


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def spelt_out(options: Mapping[str, Option]) -> Iterator[tuple[str, str]]:
    """A name and a text for each value. None leaves an option out."""
    for name, value in options.items():
        for each in value if isinstance(value, list | tuple) else [] if value is None else [value]:
            yield name.replace("_", "-"), _text(each)
