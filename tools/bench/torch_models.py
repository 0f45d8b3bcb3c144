"""The PyTorch twins of dsengine-bench's models, with their batches, losses, optimisers and FLOP counts.

  ds2-gru      DeepSpeech2: 2 masked convolutions, 5 bi-GRU of 800 (41,187,968 parameters)
  ds2-lstm     the same with LSTM cells
  ds2-small    the same convolutions, 3 bi-GRU of 256
  transformer  VGG front end, 4 encoder and 4 decoder layers, width 512, 32 symbols
  eend         self-attention diarization: 4 layers, width 256, 345 inputs, 2 speakers
  wav2vec2-base  Wav2Vec2ForCTC of the transformers library, with a frozen feature encoder and no layer drop
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BINS = 161
SYMBOLS_PER_SECOND = 12


@dataclass
class Batch:
    """Padded inputs and targets. The lengths stay on the CPU, where packing needs them."""

    inputs: Tensor
    lengths: Tensor
    targets: Tensor
    target_lengths: Tensor


def valid_mask(lengths: Tensor, total: int, device: torch.device) -> Tensor:
    """Return a (batch, total) mask that is true on the frames that are not padding."""
    return torch.arange(total, device=device) < lengths.to(device)[:, None]


def is_ragged(lengths: Tensor) -> bool:
    """Tell whether a batch holds any padding; masks and packing are skipped when it does not."""
    return bool(lengths.min() != lengths.max())


def symbol_count(frames: int) -> int:
    """Return the transcript length of an utterance of this many 10 ms frames."""
    return max(1, frames * SYMBOLS_PER_SECOND // 100)


class Workload(nn.Module):
    """A model with its data, loss, optimiser and FLOP count.

    The defaults suit the recognisers, which read spectrograms and write symbols.
    """

    clip_norm = 400.0
    vocabulary: int

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        """Return random inputs and targets for utterances of the given frame counts."""
        frames = torch.tensor(lengths)
        symbols = torch.tensor([symbol_count(n) for n in lengths])
        inputs = torch.randn(len(lengths), 1, BINS, max(lengths), device=device)
        inputs *= valid_mask(frames, max(lengths), device)[:, None, None]
        shape = (len(lengths), int(symbols.max()))
        return Batch(inputs, frames, torch.randint(1, self.vocabulary, shape, device=device), symbols)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Return the optimiser that this model is usually trained with."""
        return torch.optim.Adam(self.parameters(), lr=1e-4, fused=True)

    def loss(self, batch: Batch) -> Tensor:
        """Return the training loss."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        """Return the greedy decisions."""
        raise NotImplementedError

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        """Return one utterance's forward multiply-adds: in the first layer, and in the rest."""
        raise NotImplementedError

    def useful_flops(self, lengths: Iterable[int], train: bool) -> int:
        """Count FLOPs on valid frames. The first layer needs no gradient for its input."""
        counts = map(self.multiply_adds, lengths)
        return 2 * sum(2 * first + 3 * rest if train else first + rest for first, rest in counts)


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
        self.hidden = hidden
        self.gates = 4 if cell is nn.LSTM else 3
        self.widths = [self.conv_features] + [hidden] * (layers - 1)
        self.convs = nn.ModuleList(
            [
                nn.Conv2d(1, 32, (41, 11), stride=(2, 2), padding=(20, 5)),
                nn.Conv2d(32, 32, (21, 11), stride=(2, 1), padding=(10, 5)),
            ]
        )
        self.conv_norms = nn.ModuleList(nn.BatchNorm2d(32) for _ in self.convs)
        self.rnns = nn.ModuleList(SummedBiRNN(cell, n, hidden, packed) for n in self.widths)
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

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        steps = (frames + 1) // 2
        conv1 = 81 * 32 * (41 * 11)
        conv2 = 41 * 32 * (32 * 21 * 11)
        rnns = sum(2 * self.gates * self.hidden * (n + self.hidden) for n in self.widths)
        return steps * conv1, steps * (conv2 + rnns + self.hidden * self.vocabulary)


def sinusoids(count: int, width: int, device: torch.device) -> Tensor:
    """Return the (count, width) sinusoidal position code."""
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10000.0) / width))
    angles = torch.arange(count, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)


def make_encoder(layers: int, width: int, heads: int, inner: int, dropout: float) -> nn.Module:
    """Return a stack of post-norm self-attention layers."""
    layer = nn.TransformerEncoderLayer(width, heads, inner, dropout, batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def encoder_multiply_adds(steps: int, width: int, inner: int) -> int:
    """Count one self-attention layer: projections, feed-forward block and attention itself."""
    return steps * width * (4 * width + 2 * inner + 2 * steps)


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

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        d, steps, symbols = self.width, frames // 4, symbol_count(frames)
        full, half = BINS * frames, (BINS // 2) * (frames // 2)
        vgg = 9 * (full * 64 * 64 + half * (64 + 128) * 128)
        encoder = encoder_multiply_adds(steps, d, self.inner)
        decoder = 2 * steps * d * d + symbols * d * (6 * d + 2 * self.inner + symbols + 2 * steps)
        ends = steps * self.conv_features * d + symbols * d * self.vocabulary
        return 9 * full * 64, vgg + self.layers * (encoder + decoder) + ends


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

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        encoder = self.layers * encoder_multiply_adds(frames, self.width, self.inner)
        return frames * self.features * self.width, encoder + frames * self.width * self.speakers


class Wav2Vec2(Workload):
    """wav2vec 2.0 base as transformers fine-tunes it, on waveforms of 160 samples for each 10 ms frame."""

    clip_norm = 1.0
    vocabulary = 32
    samples_per_frame = 160

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import transformers  # here, because no other model needs it

        rates = dict.fromkeys(["hidden_dropout", "attention_dropout", "activation_dropout", "final_dropout"], dropout)
        self.config = transformers.Wav2Vec2Config(vocab_size=self.vocabulary, layerdrop=0.0, **rates)
        self.model = transformers.Wav2Vec2ForCTC(self.config)
        self.model.freeze_feature_encoder()

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        samples = torch.tensor(lengths) * self.samples_per_frame
        valid = valid_mask(samples, int(samples.max()), device)
        symbols = torch.tensor([symbol_count(n) for n in lengths])
        targets = torch.randint(1, self.vocabulary, (len(lengths), int(symbols.max())), device=device)
        targets.masked_fill_(~valid_mask(symbols, targets.size(1), device), -100)
        return Batch(torch.randn(valid.shape, device=device) * valid, samples, targets, symbols)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW([p for p in self.parameters() if p.requires_grad], lr=1e-5, fused=True)

    # The base model is meant to be given no attention mask, and that is also the quicker way.
    def loss(self, batch: Batch) -> Tensor:
        return self.model(batch.inputs, labels=batch.targets).loss / len(batch.lengths)

    def predict(self, batch: Batch) -> Tensor:
        return self.model(batch.inputs).logits.argmax(2)

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        """Return those of the feature encoder, and those of the rest."""
        c, steps, inputs, frozen = self.config, frames * self.samples_per_frame, 1, 0
        for outputs, kernel, stride in zip(c.conv_dim, c.conv_kernel, c.conv_stride, strict=True):
            steps = (steps - kernel) // stride + 1
            frozen, inputs = frozen + steps * inputs * kernel * outputs, outputs
        positions = c.num_conv_pos_embeddings * c.hidden_size // c.num_conv_pos_embedding_groups
        layers = c.num_hidden_layers * encoder_multiply_adds(steps, c.hidden_size, c.intermediate_size)
        return frozen, layers + steps * c.hidden_size * (inputs + positions + self.vocabulary)

    def useful_flops(self, lengths: Iterable[int], train: bool) -> int:
        return 2 * sum(frozen + (3 if train else 1) * rest for frozen, rest in map(self.multiply_adds, lengths))


def make_model(name: str, packed: bool = True, dropout: float = 0.1) -> Workload:
    """Return a model with random weights. `packed` is for DeepSpeech2, and `dropout` for the others."""
    makers: dict[str, Callable[[], Workload]] = {
        "ds2-gru": lambda: DeepSpeech2(nn.GRU, 5, 800, packed),
        "ds2-lstm": lambda: DeepSpeech2(nn.LSTM, 5, 800, packed),
        "ds2-small": lambda: DeepSpeech2(nn.GRU, 3, 256, packed),
        "transformer": lambda: SpeechTransformer(dropout),
        "eend": lambda: Eend(dropout),
        "wav2vec2-base": lambda: Wav2Vec2(dropout),
    }
    return makers[name]()
