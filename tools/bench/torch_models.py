"""The PyTorch twins of dsengine-bench's models, with their batches, losses and optimisers.

ds2-gru      DeepSpeech2: 2 masked convolutions, 5 bi-GRU of 800 (41,187,968 parameters)
ds2-lstm     the same with LSTM cells
ds2-small    the same convolutions, 3 bi-GRU of 256
transformer  VGG front end, 4 encoder and 4 decoder layers, width 512, 32 symbols
eend         self-attention diarization: 4 layers, width 256, 345 inputs, 2 speakers
wav2vec2-base  Wav2Vec2ForCTC of the transformers library, with a frozen feature encoder and no layer drop
conformer    ParakeetForCTC of that library: 12 layers, width 256
fastconformer  the same with the sizes of Parakeet-CTC 0.6 B: 24 layers, width 1,024, 1,025 symbols
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_hugging_face import Conformer, FastConformer, ParakeetTdt, Transducer, Wav2Vec2, Whisper
from torch_workload import BINS, Batch, Workload, is_ragged, valid_mask


class SummedBiRNN(nn.Module):
    """A bidirectional recurrent layer whose directions are added, on (time, batch, feature).

    With packed=True it runs on a packed sequence. Otherwise it runs two one-way layers on the
    padded batch, the second on utterances reversed within their own length. Valid frames get the
    same values either way, but PyTorch takes different code paths, of very different speed.
    """

    def __init__(self, cell: type[nn.RNNBase], inputs: int, hidden: int, packed: bool) -> None:
        super().__init__()
        self.packed = packed
        self.rnns = nn.ModuleList(cell(inputs, hidden, bidirectional=packed) for _ in range(1 if packed else 2))

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        if not self.packed:
            return self._two_passes(x, lengths)
        if is_ragged(lengths):
            packed, _ = self.rnns[0](nn.utils.rnn.pack_padded_sequence(x, lengths))
            y, _ = nn.utils.rnn.pad_packed_sequence(packed)
        else:
            y, _ = self.rnns[0](x)
        return y.unflatten(2, (2, -1)).sum(2)

    def _two_passes(self, x: Tensor, lengths: Tensor) -> Tensor:
        time_index = torch.arange(x.size(0), device=x.device)[:, None]
        ends = lengths.to(x.device)
        valid = time_index < ends
        mirror = torch.where(valid, ends - 1 - time_index, time_index)[..., None]
        ahead, _ = self.rnns[0](x)
        behind, _ = self.rnns[1](x.gather(0, mirror.expand_as(x)))
        return (ahead + behind.gather(0, mirror.expand_as(behind))) * valid[..., None]


class DeepSpeech2(Workload):
    """Two masked convolutions, recurrent layers with batch normalisation between, and CTC."""

    vocabulary = 29
    conv_features = 32 * 41

    def __init__(self, cell: type[nn.RNNBase], layers: int, hidden: int, packed: bool) -> None:
        super().__init__()
        widths = [self.conv_features] + [hidden] * (layers - 1)
        self.convs = nn.ModuleList(
            [
                nn.Conv2d(1, 32, (41, 11), stride=(2, 2), padding=(20, 5)),
                nn.Conv2d(32, 32, (21, 11), stride=(2, 1), padding=(10, 5)),
            ]
        )
        self.conv_norms = nn.ModuleList(nn.BatchNorm2d(32) for _ in self.convs)
        self.rnns = nn.ModuleList(SummedBiRNN(cell, n, hidden, packed) for n in widths)
        self.rnn_norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in self.rnns)
        self.output = nn.Linear(hidden, self.vocabulary, bias=False)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        x, lengths = batch.inputs, (batch.lengths + 1) // 2
        mask = valid_mask(lengths, int(lengths.max()), x.device)[:, None, None]
        for conv, norm in zip(self.convs, self.conv_norms, strict=True):
            x = F.hardtanh(norm(conv(x) * mask), 0.0, 20.0) * mask
        x = x.flatten(1, 2).permute(2, 0, 1).contiguous()
        for rnn, norm in zip(self.rnns, self.rnn_norms, strict=True):
            x = rnn(x, lengths)
            x = norm(x.flatten(0, 1)).view_as(x)
        return self.output(x), lengths

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=3e-4, momentum=0.9, nesterov=True, fused=True)

    def loss(self, batch: Batch) -> Tensor:
        logits, lengths = self(batch)
        total = F.ctc_loss(
            logits.float().log_softmax(2),
            batch.targets,
            lengths,
            batch.target_lengths,
            reduction="sum",
            zero_infinity=True,
        )
        return total / len(lengths)

    def predict(self, batch: Batch) -> Tensor:
        return self(batch)[0].argmax(2)


def sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    """Return the (count, width) sinusoidal position code."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10000.0) / width))
    angles = torch.arange(count, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


def make_encoder(layers: int, width: int, heads: int, inner: int, dropout: float) -> nn.Module:
    """Return a stack of post-norm self-attention layers."""
    layer = nn.TransformerEncoderLayer(width, heads, inner, dropout, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


class SpeechTransformer(Workload):
    """A VGG front end and a Transformer encoder-decoder, trained with smoothed cross-entropy."""

    vocabulary = 32
    layers, width, heads, inner = 4, 512, 8, 2048
    conv_features = 128 * (BINS // 4)

    def __init__(self, dropout: float) -> None:
        super().__init__()
        blocks: list[nn.Module] = []
        for inputs, outputs in ((1, 64), (64, 128)):
            blocks += [
                nn.Conv2d(inputs, outputs, 3, padding=1),
                nn.ReLU(inplace=True),
                nn.Conv2d(outputs, outputs, 3, padding=1),
                nn.ReLU(inplace=True),
                nn.MaxPool2d(2),
            ]
        self.vgg = nn.Sequential(*blocks).to(memory_format=torch.channels_last)
        self.project = nn.Sequential(nn.Linear(self.conv_features, self.width), nn.LayerNorm(self.width))
        self.encoder = make_encoder(self.layers, self.width, self.heads, self.inner, dropout)
        self.embed = nn.Embedding(self.vocabulary, self.width)
        layer = nn.TransformerDecoderLayer(self.width, self.heads, self.inner, dropout, batch_first=True)
        self.decoder = nn.TransformerDecoder(layer, self.layers)
        self.output = nn.Linear(self.width, self.vocabulary, bias=False)
        for block in (*self.encoder.layers, *self.decoder.layers):
            block.dropout = nn.Identity()  # dsengine's Transformer drops nothing inside a feed-forward block

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Return the encoder's output and its padding mask, if it has padding."""
        x = self.project(self.vgg(batch.inputs).permute(0, 3, 2, 1).flatten(2))
        x = x + sinusoids(x.size(1), self.width, x.device)
        lengths = batch.lengths // 4
        padding = ~valid_mask(lengths, x.size(1), x.device) if is_ragged(lengths) else None
        return self.encoder(x, src_key_padding_mask=padding), padding

    def loss(self, batch: Batch) -> Tensor:
        memory, padding = self.encode(batch)
        count, device = batch.targets.size(1), memory.device
        previous = F.pad(batch.targets[:, :-1], (1, 0))  # symbol 0 starts a transcript
        y = self.decoder(
            self.embed(previous) + sinusoids(count, self.width, device),
            memory,
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(count, device),
            tgt_is_causal=True,
            memory_key_padding_mask=padding,
        )
        valid = valid_mask(batch.target_lengths, count, device)
        targets = batch.targets.masked_fill(~valid, -1).flatten()
        logits = self.output(y).flatten(0, 1).float()
        return F.cross_entropy(logits, targets, ignore_index=-1, label_smoothing=0.1)

    def _heads(self, attention: nn.MultiheadAttention, x: Tensor, first: int, count: int) -> Tensor:
        """Project x by `count` of the query, key and value maps: (count, batch, head, time, dim)."""
        rows = slice(first * self.width, (first + count) * self.width)
        y = F.linear(x, attention.in_proj_weight[rows], attention.in_proj_bias[rows])
        return y.unflatten(2, (count, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def predict(self, batch: Batch) -> Tensor:
        memory, padding = self.encode(batch)
        mask = None if padding is None else ~padding[:, None, None]
        size, count = batch.targets.shape
        layers = list(self.decoder.layers)
        sources = [self._heads(layer.multihead_attn, memory, 1, 2) for layer in layers]
        caches = [s.new_empty(2, size, self.heads, count, s.size(4)) for s in sources]
        positions = sinusoids(count, self.width, memory.device)
        symbols = batch.targets.new_zeros(size, count + 1)
        for t in range(count):
            x = self.embed(symbols[:, t : t + 1]) + positions[t]
            for layer, source, cache in zip(layers, sources, caches, strict=True):
                qkv = self._heads(layer.self_attn, x, 0, 3)
                cache[:, :, :, t : t + 1] = qkv[1:]
                y = F.scaled_dot_product_attention(qkv[0], *cache[:, :, :, : t + 1])
                x = layer.norm1(x + layer.self_attn.out_proj(y.reshape(size, 1, -1)))
                query = self._heads(layer.multihead_attn, x, 0, 1)[0]
                y = F.scaled_dot_product_attention(query, *source, attn_mask=mask)
                x = layer.norm2(x + layer.multihead_attn.out_proj(y.reshape(size, 1, -1)))
                x = layer.norm3(x + layer.linear2(layer.linear1(x).relu()))
            symbols[:, t + 1] = self.output(x[:, 0]).argmax(1)
        return symbols[:, 1:]


class Eend(Workload):
    """Self-attention diarization with a permutation-invariant loss, on 100 ms frames."""

    clip_norm = 5.0
    features, layers, width, heads, inner, speakers = 345, 4, 256, 4, 2048, 2

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(self.features, self.width), nn.LayerNorm(self.width))
        self.encoder = make_encoder(self.layers, self.width, self.heads, self.inner, dropout)
        self.output = nn.Linear(self.width, self.speakers)

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        frames, shape = torch.tensor(lengths), (len(lengths), max(lengths))
        active = (torch.rand(*shape, self.speakers, device=device) < 0.5).float()
        return Batch(torch.randn(*shape, self.features, device=device), frames, active, frames)

    def forward(self, batch: Batch) -> Tensor:
        x = self.project(batch.inputs)
        padding = ~valid_mask(batch.lengths, x.size(1), x.device) if is_ragged(batch.lengths) else None
        return self.output(self.encoder(x, src_key_padding_mask=padding))

    def loss(self, batch: Batch) -> Tensor:
        logits = self(batch).float()
        valid = valid_mask(batch.lengths, logits.size(1), logits.device)[..., None]
        costs = [
            F.binary_cross_entropy_with_logits(logits, batch.targets[..., list(order)], reduction="none")
            .mul(valid)
            .sum((1, 2))
            for order in itertools.permutations(range(self.speakers))
        ]
        return torch.stack(costs).amin(0).sum() / (valid.sum() * self.speakers)

    def predict(self, batch: Batch) -> Tensor:
        return self(batch) > 0


def make_model(name: str, packed: bool = True, dropout: float = 0.1) -> Workload:
    """Return a model with random weights. `packed` is for DeepSpeech2, and `dropout` for the others."""
    makers: dict[str, Callable[[], Workload]] = {
        "ds2-gru": lambda: DeepSpeech2(nn.GRU, 5, 800, packed),
        "ds2-lstm": lambda: DeepSpeech2(nn.LSTM, 5, 800, packed),
        "ds2-small": lambda: DeepSpeech2(nn.GRU, 3, 256, packed),
        "transformer": lambda: SpeechTransformer(dropout),
        "eend": lambda: Eend(dropout),
        "wav2vec2-base": lambda: Wav2Vec2(dropout),
        "conformer": lambda: Conformer(dropout),
        "fastconformer": lambda: FastConformer(dropout),
        "transducer": lambda: Transducer(dropout),
        "parakeet-tdt": lambda: ParakeetTdt(dropout),
        "whisper-base": lambda: Whisper(512, 6, dropout),
        "whisper-small": lambda: Whisper(768, 12, dropout),
    }
    return makers[name]()
