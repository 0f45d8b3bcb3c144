#!/usr/bin/env python3
"""The work of dsengine-bench --mode transcribe with Parakeet TDT, by transformers or ONNX Runtime."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from batch_options import positive_int
from peer_features import RATE, read_manifest
from peer_whisper import Recogniser, time_recogniser

ENCODER_GRAPHS = 4
MOST_SYMBOLS = 10


def by_transformers(args: argparse.Namespace) -> Recogniser:
    import torch
    import transformers

    torch.set_num_threads(args.threads)
    dtype = getattr(torch, args.precision)
    processor = transformers.AutoProcessor.from_pretrained(args.model)
    model = transformers.ParakeetForTDT.from_pretrained(args.model, dtype=dtype)

    def recognise(samples: Any) -> str:
        inputs = processor(samples, sampling_rate=RATE, return_tensors="pt").to(dtype=dtype)
        with torch.inference_mode():
            return str(processor.batch_decode(model.generate(**inputs).sequences, skip_special_tokens=True)[0])

    return recognise


def log_mel(samples: Any, filters: Any) -> Any:
    """Return NeMo's features by NumPy, so that PyTorch's memory is not counted."""
    emphasised = np.pad(np.append(samples[0], samples[1:] - 0.97 * samples[:-1]), 200)
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, 400)[::160][: len(samples) // 160]
    spectra = np.fft.rfft(frames * np.hanning(400).astype(np.float32), 512)
    # einsum, since the threads of BLAS would go on spinning beside ONNX Runtime's.
    bands = np.log(np.einsum("tf,bf->tb", spectra.real**2 + spectra.imag**2, filters) + 2**-24)
    return ((bands - bands.mean(0)) / (bands.std(0, ddof=1) + 1e-5)).astype(np.float32)


def by_onnxruntime(args: argparse.Namespace) -> Recogniser:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or one graph's threads hold up the next
    names = [*(f"encoder{index}" for index in range(ENCODER_GRAPHS)), "decoder", "joint"]
    *encoders, decoder, joint = (onnxruntime.InferenceSession(f"{args.model}/{name}.onnx", options) for name in names)
    stored = np.load(f"{args.model}/front_end.npz")
    filters, pieces = stored["filters"], stored["pieces"]
    blank, zeros = len(pieces) - 1, np.zeros(decoder.get_inputs()[1].shape, np.float32)

    def recognise(samples: Any) -> str:
        inputs = {"x": log_mel(samples, filters)[None]}
        for encoder in encoders:
            inputs = dict(zip(("x", "codes"), encoder.run(None, inputs), strict=True))
        frames, text, frame, on_frame = inputs["x"], "", 0, 0
        prediction, hidden, cell = decoder.run(None, {"token": [[blank]], "hidden": zeros, "cell": zeros})
        while frame < frames.shape[1]:
            logits = joint.run(None, {"prediction": prediction, "frame": frames[:, frame, None]})[0].ravel()
            token, duration = int(logits[: blank + 1].argmax()), int(logits[blank + 1 :].argmax())
            if token != blank:
                text += pieces[token]
                prediction, hidden, cell = decoder.run(None, {"token": [[token]], "hidden": hidden, "cell": cell})
            stays = token != blank and duration == 0 and on_frame + 1 < MOST_SYMBOLS
            frame, on_frame = (frame, on_frame + 1) if stays else (frame + max(duration, 1), 0)
        return text.replace("▁", " ").strip()

    return recognise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, required=True, help="of 16 kHz clips")
    parser.add_argument("--library", choices=["transformers", "onnxruntime"], required=True)
    parser.add_argument("--model", required=True, help="a name on the hub, or the folder of export_parakeet.py")
    parser.add_argument("--precision", default="float32", help="for transformers")
    parser.add_argument("--threads", type=positive_int, required=True)
    parser.add_argument("--steps", type=positive_int, default=1, help="timed passes")
    args = parser.parse_args()
    recognise = (by_transformers if args.library == "transformers" else by_onnxruntime)(args)
    print(json.dumps(time_recogniser(recognise, [file for file, _ in read_manifest(args.manifest)], args.steps)))


if __name__ == "__main__":
    main()
