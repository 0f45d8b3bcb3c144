"""The benchmark's models that the transformers library implements."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch_workload import Batch, Workload, encoder_multiply_adds, symbol_count, valid_mask


class CtcWorkload(Workload):
    clip_norm = 1.0
    vocabulary = 32

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW([p for p in self.parameters() if p.requires_grad], lr=1e-5, fused=True)

    def with_targets(self, inputs: Tensor, sizes: Tensor, lengths: list[int], padding: int) -> Batch:
        """Add random targets, which leave out the first and the last symbol: either may be the blank."""
        symbols = torch.tensor([symbol_count(n) for n in lengths])
        targets = torch.randint(1, self.vocabulary - 1, (len(lengths), int(symbols.max())), device=inputs.device)
        targets.masked_fill_(~valid_mask(symbols, targets.size(1), inputs.device), padding)
        return Batch(inputs, sizes, targets, symbols)


class Wav2Vec2(CtcWorkload):
    """wav2vec 2.0 base as transformers fine-tunes it, on waveforms of 160 samples for each 10 ms frame."""

    samples_per_frame = 160

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import transformers  # here, so that the other models do without it

        rates = dict.fromkeys(["hidden_dropout", "attention_dropout", "activation_dropout", "final_dropout"], dropout)
        self.config = transformers.Wav2Vec2Config(vocab_size=self.vocabulary, layerdrop=0.0, **rates)
        self.model = transformers.Wav2Vec2ForCTC(self.config)
        self.model.freeze_feature_encoder()

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        samples = torch.tensor(lengths) * self.samples_per_frame
        valid = valid_mask(samples, int(samples.max()), device)
        return self.with_targets(torch.randn(valid.shape, device=device) * valid, samples, lengths, padding=-100)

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


class Conformer(CtcWorkload):
    """Parakeet's CTC model with 12 layers of 256 and a subsampling of 4, on 80 bands."""

    bands = 80

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import transformers

        self.config = transformers.ParakeetEncoderConfig(
            hidden_size=256,
            num_hidden_layers=12,
            num_attention_heads=4,
            intermediate_size=1024,
            conv_kernel_size=31,
            subsampling_factor=4,
            num_mel_bins=self.bands,
            layerdrop=0.0,
            **dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], dropout),
        )
        labels = {"vocab_size": self.vocabulary, "pad_token_id": self.vocabulary - 1}
        self.model = transformers.ParakeetForCTC(transformers.ParakeetCTCConfig(encoder_config=self.config, **labels))

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        frames = torch.tensor(lengths)
        valid = valid_mask(frames, max(lengths), device)
        inputs = torch.randn(*valid.shape, self.bands, device=device) * valid[..., None]
        return self.with_targets(inputs, frames, lengths, padding=self.vocabulary - 1)

    def outputs(self, batch: Batch, **more: Tensor) -> dict[str, Tensor]:
        valid = valid_mask(batch.lengths, batch.inputs.size(1), batch.inputs.device)
        return dict(self.model(batch.inputs, attention_mask=valid, **more))

    def loss(self, batch: Batch) -> Tensor:
        return self.outputs(batch, labels=batch.targets)["loss"]

    def predict(self, batch: Batch) -> Tensor:
        return self.outputs(batch)["logits"].argmax(2)

    def multiply_adds(self, frames: int) -> tuple[int, int]:
        c, halved, steps = self.config, (frames + 1) // 2, (frames + 3) // 4
        width, channels = c.hidden_size, c.subsampling_conv_channels
        subsampling = steps * self.bands // 4 * channels * (9 + channels + width)
        # Beyond a Transformer's layer: a second feed-forward module, the convolution module and the positions' scores.
        more = steps * width * (2 * c.intermediate_size + 3 * width + c.conv_kernel_size + steps)
        layers = c.num_hidden_layers * (encoder_multiply_adds(steps, width, c.intermediate_size) + more)
        return halved * self.bands // 2 * channels * 9, subsampling + layers + steps * width * self.vocabulary
