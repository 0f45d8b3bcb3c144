"""What every PyTorch twin of a benchmark model has: a batch, a loss and an optimiser."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

BINS = 161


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


class Workload(nn.Module):
    """A model with its data, loss and optimiser.

    The defaults suit the recognisers, which read spectrograms and write symbols.
    """

    clip_norm = 400.0
    symbols_per_second = 12
    vocabulary: int

    def symbol_counts(self, lengths: list[int]) -> Tensor:
        """Return the transcript lengths of utterances of so many 10 ms frames."""
        return torch.tensor([max(1, frames * self.symbols_per_second // 100) for frames in lengths])

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        """Return random inputs and targets for utterances of the given frame counts."""
        frames = torch.tensor(lengths)
        symbols = self.symbol_counts(lengths)
        inputs = torch.randn(len(lengths), 1, BINS, max(lengths), device=device)
        inputs *= valid_mask(frames, max(lengths), device)[:, None, None]
        shape = (len(lengths), int(symbols.max()))
        return Batch(inputs, frames, torch.randint(1, self.vocabulary, shape, device=device), symbols)

    def make_optimizer(self) -> torch.optim.Optimizer:
        """Return the optimiser that this model is usually trained with."""
        return torch.optim.Adam(self.parameters(), lr=1e-4, fused=True)

    def add_adapters(self, rank: int) -> None:
        """Freeze the weights, and give each attention and feed-forward layer a LoRA adapter."""
        raise SystemExit("--lora-rank is for the models of transformers")

    def loss(self, batch: Batch) -> Tensor:
        """Return the training loss."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Tensor:
        """Return the greedy decisions."""
        raise NotImplementedError

    def compiled(self, work: Callable[[Batch], Tensor]) -> Callable[[Batch], Tensor]:
        """Return `work`, which is loss() or predict(), under torch.compile."""
        compiled: Callable[[Batch], Tensor] = torch.compile(work)
        return compiled
