#!/usr/bin/env python3
"""Times dsengine.Model.transcribe() in turn with a bare ds_transcribe() on handles that are already open.

PYTHONPATH=build/python tools/bench/python_overhead.py hf:openai/whisper-tiny clip.wav
"""

import argparse
import ctypes
import os
import time

import dsengine
from dsengine import _library as c


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("audio")
    parser.add_argument("--rounds", type=int, default=40)
    args = parser.parse_args()
    model = dsengine.Model(args.model, device="cpu", threads=1)
    session = c.Handle(
        "session", "ds_session_create", c.Handle("model", "ds_model_load", os.fsencode(args.model), None), None
    )
    audio = c.Handle("audio", "ds_audio_from_file", os.fsencode(args.audio))
    inputs = (ctypes.byref(ctypes.c_void_p(audio.address)), ctypes.c_size_t(1))

    in_python, in_c = [], []
    for _ in range(args.rounds):
        start = time.process_time()
        model.transcribe(args.audio)
        middle = time.process_time()
        c.Handle("result", "ds_transcribe", session, *inputs)
        in_python.append(middle - start)
        in_c.append(time.process_time() - middle)
    print(f"C {min(in_c) * 1e3:.2f} ms, Python {min(in_python) * 1e3:.2f} ms: {min(in_python) / min(in_c) - 1:+.2%}")


if __name__ == "__main__":
    main()
