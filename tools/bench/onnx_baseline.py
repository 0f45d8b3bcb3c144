#!/usr/bin/env python3
"""Inference on one clip by ONNX Runtime's CPU build, with the flags and the JSON line of torch_baseline.py.

The model is exported into --folder on first use, by a process of its own so that PyTorch's memory is not counted. int8
is ONNX Runtime's dynamic quantisation of matrix products, which has no form of the GRU.
"""

import argparse
import json
import multiprocessing
import time
from pathlib import Path

import numpy as np
import onnxruntime
from batch_options import frame_counts, positive_int
from race import peak_rss_mib


def export(name: str, lengths: list[int], fp32: Path, int8: Path) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from torch_models import make_model
    from torch_workload import Batch

    model = make_model(name).eval()
    batch = model.make_batch(lengths, torch.device("cpu"))

    class Decisions(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, inputs: torch.Tensor) -> torch.Tensor:
            return self.model.predict(Batch(inputs, batch.lengths, batch.targets, batch.target_lengths))

    torch.onnx.export(Decisions().eval(), (batch.inputs,), fp32, input_names=["inputs"], dynamo=False)
    quantize_dynamic(fp32, int8, op_types_to_quantize=["MatMul", "Gemm", "LSTM"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", choices=["ds2-gru", "wav2vec2-base"], required=True)
    add("--mode", choices=["infer"], default="infer")
    add("--lengths", type=frame_counts, required=True)
    add("--precision", choices=["fp32", "int8"], default="fp32")
    add("--folder", type=Path, required=True)
    add("--threads", type=positive_int, default=1)
    add("--steps", type=positive_int, default=3)
    add("--warmup", type=positive_int, default=1)
    args = parser.parse_args()

    stem = "-".join([args.model, *map(str, args.lengths)])
    files = {precision: args.folder / f"{stem}-{precision}.onnx" for precision in ("fp32", "int8")}
    if not files[args.precision].exists():
        exporter = multiprocessing.Process(target=export, args=(args.model, args.lengths, *files.values()))
        exporter.start()
        exporter.join()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(files[args.precision], options, providers=["CPUExecutionProvider"])
    inputs = np.random.default_rng(0).standard_normal(session.get_inputs()[0].shape, dtype=np.float32)
    seconds = []
    for _ in range(args.warmup + args.steps):
        start = time.perf_counter()
        session.run(None, {"inputs": inputs})
        seconds.append(time.perf_counter() - start)
    best = min(seconds[args.warmup :])
    print(json.dumps({"onnxruntime": onnxruntime.__version__, "step_s_min": best, "peak_rss_mib": peak_rss_mib()}))


if __name__ == "__main__":
    main()
