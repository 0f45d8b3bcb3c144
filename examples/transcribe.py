#!/usr/bin/env python3
"""Prints what is said in a file, through ctypes. Usage: transcribe.py MODEL AUDIO"""

import ctypes
import os
import sys
from contextlib import ExitStack
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p

lib = ctypes.CDLL("libdsengine.so.0")


class Item(ctypes.Structure):
    """The first fields of ds_item."""

    _fields_ = (("status", c_int), ("error", c_char_p), ("text", c_char_p))


lib.ds_last_error.restype = c_char_p
lib.ds_result_item.restype = POINTER(Item)


def transcribe(model_path: str, audio_path: str) -> str:
    with ExitStack() as handles:

        def create(function: str, free: str, *arguments: object) -> c_void_p:
            handle = c_void_p()
            if lib[function](*arguments, byref(handle)) != 0:
                raise RuntimeError(lib.ds_last_error().decode())
            handles.callback(lib[free], handle)
            return handle

        model = create("ds_model_load", "ds_model_free", os.fsencode(model_path), None)
        session = create("ds_session_create", "ds_session_free", model, None)
        audio = create("ds_audio_from_file", "ds_audio_free", os.fsencode(audio_path))
        result = create("ds_transcribe", "ds_result_free", session, byref(audio), c_size_t(1))
        item = lib.ds_result_item(result, c_size_t(0)).contents
        if item.status != 0:
            raise RuntimeError(item.error.decode())
        return str(item.text.decode())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(transcribe(sys.argv[1], sys.argv[2]))
