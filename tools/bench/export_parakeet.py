#!/usr/bin/env python3
"""Writes Parakeet TDT as ONNX graphs with dynamic int8 for each channel, for peer_parakeet.py.

The encoder is in four graphs, so that each stays under protobuf's 2 GB before it is quantised.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from peer_parakeet import ENCODER_GRAPHS
from torch import Tensor, nn


class PointwiseProduct(nn.Module):
    """A convolution of one tap as a matrix product, which ONNX Runtime has fast int8 for."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(convolution.weight[:, :, 0]), convolution.bias

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x.transpose(1, 2), self.weight, self.bias).transpose(1, 2)


class Part(nn.Module):
    def __init__(self, model: nn.Module, forward: Any) -> None:
        super().__init__()
        self.model, self.forward = model, forward


def export(model: Any, forward: Any, inputs: dict[str, Tensor], path: Path) -> None:
    axes = {name: {1: f"{name}_length"} for name in inputs if name in ("x", "codes")}
    wide = path.with_suffix(".fp32")
    arguments = tuple(inputs.values())
    torch.onnx.export(
        Part(model, forward).eval(), arguments, wide, input_names=list(inputs), dynamic_axes=axes, dynamo=False
    )
    quantize_dynamic(wide, path, op_types_to_quantize=["MatMul", "Gemm", "LSTM"], per_channel=True)
    wide.unlink()


def export_encoder(model: Any, folder: Path) -> None:
    encoder, size = model.encoder, len(model.encoder.layers) // ENCODER_GRAPHS
    for layer in encoder.layers:
        for name in ("pointwise_conv1", "pointwise_conv2"):
            setattr(layer.conv, name, PointwiseProduct(getattr(layer.conv, name)))
    inputs = {"x": torch.randn(1, 200, encoder.config.num_mel_bins)}
    for index in range(ENCODER_GRAPHS):

        def forward(x: Tensor, codes: Tensor | None = None, index: int = index) -> tuple[Tensor, Tensor]:
            if codes is None:
                x = encoder.subsampling(x) * encoder.input_scale
                codes = encoder.encode_positions(x)
            for layer in encoder.layers[index * size : (index + 1) * size]:
                x = layer(x, position_embeddings=codes)
            return model.encoder_projector(x) if index + 1 == ENCODER_GRAPHS else x, codes.clone()

        export(model, forward, inputs, folder / f"encoder{index}.onnx")
        inputs = dict(zip(("x", "codes"), forward(*inputs.values()), strict=True))


def export_head(model: Any, folder: Path) -> None:
    decoder, width = model.decoder, model.config.decoder_hidden_size

    def predict(token: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        output, state = decoder.lstm(decoder.embedding(token), (hidden, cell))
        return decoder.decoder_projector(output), *state

    state = {name: torch.zeros(model.config.num_decoder_layers, 1, width) for name in ("hidden", "cell")}
    export(model, predict, {"token": torch.zeros(1, 1, dtype=torch.long), **state}, folder / "decoder.onnx")
    sides = {name: torch.zeros(1, 1, width) for name in ("prediction", "frame")}
    export(model, model.joint.forward, sides, folder / "joint.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    model = transformers.ParakeetForTDT.from_pretrained(args.model, attn_implementation="eager").eval()
    with torch.no_grad():
        export_encoder(model, args.folder)
        export_head(model, args.folder)
    processor = transformers.AutoProcessor.from_pretrained(args.model)
    pieces = processor.tokenizer.convert_ids_to_tokens(range(model.config.vocab_size))
    np.savez(args.folder / "front_end.npz", filters=processor.feature_extractor.mel_filters.numpy(), pieces=pieces)


if __name__ == "__main__":
    main()
