"""Paths, files' bytes and arrays as the library's recordings."""

import ctypes
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeAlias, runtime_checkable

from ._errors import BadAudio, BadOption
from ._library import Handle, c_text
from ._options import FilePath


@runtime_checkable
class Array(Protocol):
    """NumPy's, or another that NumPy can read."""

    def __array__(self) -> Any: ...


Audio: TypeAlias = FilePath | bytes | bytearray | memoryview | BinaryIO | Array
_MOST_CHANNELS = 64


def samples_of(array: Array) -> Any:
    """Floats with full scale at 1, of the shape [frames] or [frames, channels]."""
    import numpy

    given = numpy.asarray(array)
    if given.dtype.kind != "f" and given.dtype.name not in ("int16", "int32"):
        raise BadAudio(f"samples must be floats, int16 or int32, not {given.dtype}")
    if given.ndim not in (1, 2) or (given.ndim == 2 and not 1 <= min(given.shape) <= _MOST_CHANNELS):
        raise BadAudio(f"samples must have an axis of time and perhaps one of channels, not the shape {given.shape}")
    if given.ndim == 2 and given.shape[0] < given.shape[1]:
        given = given.T
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    samples = numpy.ascontiguousarray(given, dtype=numpy.float32)
    return samples if given.dtype.kind == "f" else samples / numpy.float32(2 ** (8 * given.itemsize - 1))


def pointer_to(samples: Any) -> object:
    """It keeps them alive."""
    return samples.ctypes.data_as(ctypes.c_void_p)


def _as_file(samples: Any, sample_rate: int) -> bytes:
    """A WAV file, so that the library chooses among the channels as it does for any other."""
    frame = 4 * samples.shape[1]
    if samples.nbytes + 36 >= 2**32 or not 0 < sample_rate * frame < 2**32:
        raise BadAudio("an array of several channels must have under 4 GiB, and a usual sample rate")
    form = struct.pack("<IHHIIHH", 16, 3, samples.shape[1], sample_rate, sample_rate * frame, frame, 32)
    sizes = [struct.pack("<I", samples.nbytes + more) for more in (36, 0)]
    return b"".join([b"RIFF", sizes[0], b"WAVEfmt ", form, b"data", sizes[1], samples.data])


def open_audio(audio: Audio, sample_rate: int | None, model_rate: int) -> Handle:
    if isinstance(audio, Array):
        samples, rate = samples_of(audio), int(model_rate if sample_rate is None else sample_rate)
        if samples.ndim == 1:
            return Handle("audio", "ds_audio_from_samples", pointer_to(samples), ctypes.c_size_t(samples.size), rate)
        audio = _as_file(samples, rate)
    if isinstance(audio, str | os.PathLike):
        return Handle("audio", "ds_audio_from_file", c_text(Path(audio)))
    if hasattr(audio, "read"):
        audio = audio.read()
    if not isinstance(audio, bytes | bytearray | memoryview):
        raise TypeError(f"audio is a path, a binary file, its bytes or a NumPy array, not {type(audio).__name__}")
    content = bytes(audio)
    return Handle("audio", "ds_audio_from_bytes", content, ctypes.c_size_t(len(content)))


def check_sample_rate(sample_rate: int | None, recordings: list[Audio]) -> None:
    if sample_rate is not None and recordings and not any(isinstance(each, Array) for each in recordings):
        raise BadOption("sample_rate is for arrays; a file tells its own")
