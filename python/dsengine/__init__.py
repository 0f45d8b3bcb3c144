"""Transcribes, diarizes and aligns speech, and trains models that do.

import dsengine

model = dsengine.Model("hf:openai/whisper-small")
for word in model.transcribe("talk.mp3").words:
    print(word.start, word.end, word.text)
"""

from . import _library
from ._audio import Audio
from ._errors import BadAudio, BadModel, BadOption, Error, OutOfMemory, Unsupported
from ._model import Model, Stream
from ._results import Hypothesis, Transcript, Turn, Word
from ._training import Run, train

__all__ = [
    "Audio",
    "BadAudio",
    "BadModel",
    "BadOption",
    "Error",
    "Hypothesis",
    "Model",
    "OutOfMemory",
    "Run",
    "Stream",
    "Transcript",
    "Turn",
    "Unsupported",
    "Word",
    "train",
]


def __getattr__(name: str) -> str:
    """The version is the library's, which an import alone does not load."""
    if name != "__version__":
        raise AttributeError(f"module 'dsengine' has no attribute {name!r}")
    return str(_library.library().ds_version().decode())
