"""libdsengine.so, as <dsengine/dsengine.h> declares it. ctypes releases the GIL in every call."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any, TypeVar

from ._errors import BadOption, error_of
from ._options import Option, spelt_out
from ._programs import PREFIX, provide_certificates

Log = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
Progress = ctypes.CFUNCTYPE(c_int, c_void_p, c_double)
CAN_TRANSCRIBE, CAN_DIARIZE, CAN_STREAM, HAS_LOG_PROBS = 1, 2, 4, 8


def _struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


Setting = _struct(name=c_char_p, value=c_char_p)
ModelOptions = _struct(
    size=c_size_t,
    device=c_char_p,
    settings=POINTER(Setting),
    setting_count=c_size_t,
    log=Log,
    log_data=c_void_p,
    precision=c_char_p,
    gpu_kernels=c_char_p,
    rnn_method=c_char_p,
)
SessionOptions = _struct(
    size=c_size_t,
    threads=c_int32,
    memory_limit_mib=c_int64,
    settings=POINTER(Setting),
    setting_count=c_size_t,
    diarizer=c_void_p,
    progress=Progress,
    progress_data=c_void_p,
    text=c_void_p,
    shares=c_void_p,
)
_ModelInfo = _struct(architecture=c_char_p, abilities=c_uint32, sample_rate=c_int32)
_Word = _struct(text=c_char_p, start=c_double, end=c_double, confidence=c_double, speaker=c_int32, joins=c_int32)
_Item = _struct(
    status=c_int,
    error=c_char_p,
    text=c_char_p,
    words=POINTER(_Word),
    word_count=c_size_t,
    hypotheses=POINTER(_struct(text=c_char_p, score=c_double)),
    hypothesis_count=c_size_t,
    turns=POINTER(_struct(start=c_double, end=c_double, speaker=c_int32)),
    turn_count=c_size_t,
    capped=c_int32,
    word_channels=POINTER(c_int32),
    language=c_char_p,
    speaker_names=POINTER(c_char_p),
    speaker_name_count=c_size_t,
)


@cache
def library() -> ctypes.CDLL:
    provide_certificates()
    loaded = ctypes.CDLL(str(PREFIX / "lib/libdsengine.so.0"))
    loaded.ds_last_error.restype = loaded.ds_version.restype = c_char_p
    loaded.ds_model_get_info.restype = POINTER(_ModelInfo)
    loaded.ds_result_item.restype = POINTER(_Item)
    return loaded


def call(function: str, *arguments: object) -> None:
    if status := getattr(library(), function)(*arguments):
        raise error_of(status, library().ds_last_error())


class Handle:
    """What `function` makes of the arguments. They live as long as it does, since the library may refer to them."""

    _as_parameter_ = c_void_p()

    def __init__(self, kind: str, function: str, *arguments: object) -> None:
        self._free = getattr(library(), f"ds_{kind}_free")
        self._arguments, self._process, self._own_process = arguments, os.getpid(), os.getpid
        self._as_parameter_ = c_void_p()
        call(function, *arguments, ctypes.byref(self._as_parameter_))

    @property
    def address(self) -> int | None:
        return self._as_parameter_.value

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which lacks the threads that using or freeing it would wait for."""
        return self._process != self._own_process()

    def __del__(self) -> None:
        if self.address and not self.is_inherited:
            self._free(self)


def c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text) if isinstance(text, os.PathLike) else text.encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise BadOption(f"{text!r:.60} holds a null character")
    return encoded


def options_struct(kind: Any, settings: Mapping[str, Option], **fields: object) -> object:
    pairs = [(c_text(name), c_text(value)) for name, value in spelt_out(settings)]
    array = (Setting * len(pairs))(*pairs)
    return ctypes.byref(kind(size=ctypes.sizeof(kind), settings=array, setting_count=len(pairs), **fields))


Result = TypeVar("Result")


def interruptibly(work: Callable[[], Result], cancel: Callable[[], object] | None = None) -> Result:
    """Python sees Ctrl-C only while its main thread is outside C, so that thread leaves the work to another."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: list[Result] = []
    failure: list[BaseException] = []
    ended = threading.Event()

    def attempt() -> None:
        try:
            outcome.append(work())
        except BaseException as error:
            failure.append(error)
        ended.set()

    try:
        # At exit, work that has been cancelled is awaited, and work that cannot be is left.
        threading.Thread(target=attempt, daemon=cancel is None).start()
        ended.wait()
    except BaseException:
        if cancel:
            cancel()
        raise
    if failure:
        raise failure.pop()
    return outcome[0]
