"""What every PyTorch twin of a benchmark model has: a batch, a loss, an optimiser and a FLOP count."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import torch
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


def encoder_multiply_adds(steps: int, width: int, inner: int) -> int:
    """Count one self-attention layer: projections, feed-forward block and attention itself."""
    return steps * width * (4 * width + 2 * inner + 2 * steps)
