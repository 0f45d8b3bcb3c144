#!/usr/bin/env python3
"""Times a diarizer's two networks in PyTorch or ONNX Runtime on one thread, and prints the core-seconds.

They have the published sizes and random weights. Each gets the runtime's best set-up and batch size. Reading audio,
features and clustering are left out.
"""

import argparse
import io
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

WINDOW, PIECE = (1, 160_000), (1, 80, 152)
Runner = Callable[[torch.Tensor], Any]


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Sequential(nn.InstanceNorm1d(1, affine=True), nn.Conv1d(1, 80, 251, 10, bias=False))
        stages: list[nn.Module] = []
        for inputs, outputs in ((0, 80), (80, 60), (60, 60)):
            stages += [nn.Conv1d(inputs, outputs, 5)] if inputs else []
            stages += [nn.MaxPool1d(3), nn.InstanceNorm1d(outputs, affine=True), nn.LeakyReLU()]
        self.stages = nn.Sequential(*stages)
        self.lstm = nn.LSTM(60, 128, 4, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(256, 128), nn.LeakyReLU(), nn.Linear(128, 128), nn.LeakyReLU(), nn.Linear(128, 7)
        )

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(self.stages(self.filters(samples).abs()).permute(2, 0, 1))[0])


def planar(inputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, 32, kernel, (stride, 1), kernel // 2, bias=False), nn.BatchNorm2d(32))


def norm_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm1d(channels), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(planar(32, 3, stride), nn.ReLU(inplace=True), planar(32, 3, 1))
        self.shortcut = planar(32, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.relu(self.branch(x) + self.shortcut(x))


class Dense(nn.Module):
    def __init__(self, inputs: int, dilation: int) -> None:
        super().__init__()
        self.bottleneck = nn.Sequential(norm_relu(inputs), nn.Conv1d(inputs, 128, 1, bias=False), norm_relu(128))
        self.local = nn.Conv1d(128, 32, 3, padding=dilation, dilation=dilation, bias=False)
        self.gate = nn.Sequential(nn.Conv1d(128, 64, 1), nn.ReLU(), nn.Conv1d(64, 32, 1), nn.Sigmoid())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        hidden = self.bottleneck(x)
        return torch.cat([x, self.local(hidden) * self.gate(2 * hidden.mean(2, keepdim=True))], 1)


class Embedder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        blocks = [Residual(stride) for stride in (2, 1, 2, 1)]
        layers = [planar(1, 3, 1), nn.ReLU(), *blocks, planar(32, 3, 2), nn.ReLU(), nn.Flatten(1, 2)]
        layers += [nn.Conv1d(320, 128, 5, 2, 2, bias=False), norm_relu(128)]
        width = 128
        for count, dilation in ((12, 1), (24, 2), (16, 2)):
            layers += [Dense(width + 32 * i, dilation) for i in range(count)]
            width = (width + 32 * count) // 2
            layers += [norm_relu(2 * width), nn.Conv1d(2 * width, width, 1, bias=False)]
        self.layers = nn.Sequential(*layers, norm_relu(width))
        self.output = nn.Linear(2 * width, 192)

    def forward(self, filterbank: torch.Tensor) -> torch.Tensor:
        x = self.layers(filterbank)
        return self.output(torch.cat([x.mean(2), x.std(2)], 1))


def in_pytorch(network: nn.Module, batch: torch.Tensor) -> list[Runner]:
    frozen = torch.jit.freeze(torch.jit.trace(network, batch))
    return [network, frozen, torch.jit.optimize_for_inference(torch.jit.trace(network, batch))]


def in_onnx_runtime(network: nn.Module, batch: torch.Tensor) -> list[Runner]:
    import onnxruntime

    graph = io.BytesIO()
    torch.onnx.export(network, (batch,), graph, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.getvalue(), options)
    return [lambda x: session.run(None, {"x": x.numpy()})]


def best_seconds_each(library: str, network: nn.Module, shape: tuple[int, ...]) -> float:
    times = []
    for size in (1, 4, 16):
        batch = torch.randn(size, *shape)
        for run in (in_pytorch if library == "pytorch" else in_onnx_runtime)(network.eval(), batch):
            for _ in range(4):
                start = time.process_time()
                run(batch)
                times.append((time.process_time() - start) / size)
    print(f"{library}, {type(network).__name__}: {1000 * min(times):.1f} ms each", file=sys.stderr)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", choices=["pytorch", "onnxruntime"], required=True)
    parser.add_argument("--windows", type=int, required=True, help="of 10 s, for the segmenter")
    parser.add_argument("--pieces", type=float, required=True, help="of 1.5 s, for the embedder")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with torch.no_grad():
        segmenting = args.windows * best_seconds_each(args.library, Segmenter(), WINDOW)
        print(segmenting + args.pieces * best_seconds_each(args.library, Embedder(), PIECE))


if __name__ == "__main__":
    main()
