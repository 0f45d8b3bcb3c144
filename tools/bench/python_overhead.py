#!/usr/bin/env python3
"""Times dsengine.Model.transcribe() in turn with a bare ds_transcribe() on handles that are already open.

PYTHONPATH=build/python tools/bench/python_overhead.py hf:openai/whisper-tiny clip.wav
"""

import argparse
import ctypes
import os
import statistics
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
    # The same weights and working memory, since where they lie matters more than what is measured here.
    session = model._new_session({}, shares=model._idle[0].address)
    audio = c.Handle("audio", "ds_audio_from_file", os.fsencode(args.audio))
    inputs = (ctypes.byref(ctypes.c_void_p(audio.address)), ctypes.c_size_t(1))

    in_python, in_c = [], []
    for _ in range(args.rounds):
        start = time.perf_counter()
        model.transcribe(args.audio)
        middle = time.perf_counter()
        c.Handle("result", "ds_transcribe", session, *inputs)
        in_python.append(middle - start)
        in_c.append(time.perf_counter() - middle)
    alone = statistics.median(in_c)
    added = statistics.median(python - bare for python, bare in zip(in_python, in_c, strict=True))
    print(f"C takes {alone * 1e3:.2f} ms, and Python adds {added * 1e3:.2f} ms: {added / alone:+.2%}")


if __name__ == "__main__":
    main()
