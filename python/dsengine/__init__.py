"""Transcribes, diarizes and aligns speech, and trains models that do.

import dsengine

model = dsengine.Model("hf:openai/whisper-small")
for word in model.transcribe("talk.mp3").words:
    print(word.start, word.end, word.text)
"""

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
