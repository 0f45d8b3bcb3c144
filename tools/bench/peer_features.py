#!/usr/bin/env python3
"""The work of dsengine-bench --mode features, by soundfile with librosa or torchaudio, on one thread."""

import argparse
import csv
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from batch_options import positive_int
from race import peak_rss_mib

RATE, HOP, WINDOW, MEL_WINDOW, BANDS = 16000, 160, 320, 400, 80

Extractor = Callable[[Any], Any]


def read_manifest(path: Path) -> list[tuple[Path, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [(path.parent / row["audio"], row["text"]) for row in csv.DictReader(file)]


def by_librosa(log_mel: bool) -> Extractor:
    import librosa
    import numpy as np

    size = MEL_WINDOW if log_mel else WINDOW
    window = np.hamming(size).astype(np.float32)
    bank = librosa.filters.mel(sr=RATE, n_fft=size, n_mels=BANDS)

    def extract(samples: Any) -> Any:
        magnitudes = np.abs(librosa.stft(samples, n_fft=size, hop_length=HOP, window=window, pad_mode="reflect"))
        return np.log(bank @ magnitudes**2 + 1e-10) if log_mel else np.log1p(magnitudes)

    return extract


def by_torchaudio(log_mel: bool) -> Extractor:
    import torch
    import torchaudio

    framing = {"hop_length": HOP, "window_fn": torch.hamming_window}
    if log_mel:
        bands = torchaudio.transforms.MelSpectrogram(RATE, MEL_WINDOW, n_mels=BANDS, **framing)
        return lambda samples: (bands(torch.from_numpy(samples)) + 1e-10).log()
    magnitudes = torchaudio.transforms.Spectrogram(WINDOW, power=1, **framing)
    return lambda samples: magnitudes(torch.from_numpy(samples)).log1p()


def normalised_features(path: Path, extract: Extractor) -> Any:
    import soundfile

    features = extract(soundfile.read(path, dtype="float32")[0])
    return (features - features.mean()) / features.std()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manifest", type=Path, required=True)
    parser.add_argument("--library", choices=["librosa", "torchaudio"], required=True)
    parser.add_argument("--log-mel", action="store_true", help="in place of DeepSpeech2's spectrogram")
    parser.add_argument("--steps", type=positive_int, default=3, help="timed passes, after an untimed one")
    args = parser.parse_args()

    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))
    extract = (by_librosa if args.library == "librosa" else by_torchaudio)(args.log_mel)
    rows, seconds = read_manifest(args.manifest), []
    for _ in range(1 + args.steps):
        start = time.perf_counter()
        shapes = [normalised_features(path, extract).shape for path, _ in rows]
        seconds.append(time.perf_counter() - start)
    values = sum(bins * frames for bins, frames in shapes)
    print(json.dumps({"values": values, "step_s_min": min(seconds[1:]), "peak_rss_mib": peak_rss_mib()}))


if __name__ == "__main__":
    main()
