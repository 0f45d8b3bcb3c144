"""The benchmark's models that the transformers library implements."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_workload import Batch, Workload, valid_mask


class LibraryWorkload(Workload):
    clip_norm = 1.0
    vocabulary = 32

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW([p for p in self.parameters() if p.requires_grad], lr=1e-5, fused=True)

    def add_adapters(self, rank: int) -> None:
        import peft

        layers = r".*(\.(q|k|v|o|out)_proj|\.fc[12]|\.linear[12]|_dense|_projector)"
        peft.inject_adapter_in_model(peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers), self)

    def regions(self) -> list[nn.Module]:
        """Return the parts that do nearly all the work."""
        raise NotImplementedError

    def compiled(self, work: Callable[[Batch], Tensor]) -> Callable[[Batch], Tensor]:
        """Compile each region. The layers then share one graph, which takes seconds where the whole takes minutes."""
        for region in self.regions():
            region.compile(dynamic=False)
        return work

    def with_targets(self, inputs: Tensor, sizes: Tensor, lengths: list[int], padding: int) -> Batch:
        """Add random targets, which leave out the first and the last symbol: either may be the blank."""
        symbols = self.symbol_counts(lengths)
        targets = torch.randint(1, self.vocabulary - 1, (len(lengths), int(symbols.max())), device=inputs.device)
        targets.masked_fill_(~valid_mask(symbols, targets.size(1), inputs.device), padding)
        return Batch(inputs, sizes, targets, symbols)


class Wav2Vec2(LibraryWorkload):
    """wav2vec 2.0 base as transformers fine-tunes it, on waveforms of 160 samples for each 10 ms frame."""

    samples_per_frame = 160

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import transformers  # here, so that the other models do without it

        rates = dict.fromkeys(["hidden_dropout", "attention_dropout", "activation_dropout", "final_dropout"], dropout)
        config = transformers.Wav2Vec2Config(vocab_size=self.vocabulary, layerdrop=0.0, **rates)
        self.model = transformers.Wav2Vec2ForCTC(config)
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

    def regions(self) -> list[nn.Module]:
        base = self.model.wav2vec2
        return [base.feature_extractor, base.feature_projection, base.encoder.pos_conv_embed, *base.encoder.layers]


class Conformer(LibraryWorkload):
    """Parakeet's CTC model with 12 layers of 256 and a subsampling of 4, on 80 bands."""

    bands = 80
    layers, width, heads, kernel, subsampling = 12, 256, 4, 31, 4

    def __init__(self, dropout: float) -> None:
        super().__init__()
        import transformers

        config = transformers.ParakeetEncoderConfig(
            hidden_size=self.width,
            num_hidden_layers=self.layers,
            num_attention_heads=self.heads,
            intermediate_size=4 * self.width,
            conv_kernel_size=self.kernel,
            subsampling_factor=self.subsampling,
            num_mel_bins=self.bands,
            layerdrop=0.0,
            **dict.fromkeys(["dropout", "attention_dropout", "activation_dropout"], dropout),
        )
        self.model = self.with_head(encoder_config=config, vocab_size=self.vocabulary, pad_token_id=self.vocabulary - 1)

    def with_head(self, **config: object) -> nn.Module:
        import transformers

        return transformers.ParakeetForCTC(transformers.ParakeetCTCConfig(**config))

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

    def regions(self) -> list[nn.Module]:
        return [self.model.encoder.subsampling, *self.model.encoder.layers]


class FastConformer(Conformer):
    """Parakeet-CTC 0.6 B."""

    vocabulary = 1025
    symbols_per_second = 4
    layers, width, heads, kernel, subsampling = 24, 1024, 8, 9, 8


class Transducer(Conformer):
    """That Conformer with a TDT head."""

    decoder_width, decoder_layers = 320, 1

    def with_head(self, **config: object) -> nn.Module:
        import transformers

        sizes = {"decoder_hidden_size": self.decoder_width, "num_decoder_layers": self.decoder_layers}
        head = transformers.ParakeetTDTConfig(blank_token_id=self.vocabulary - 1, **sizes, **config)
        return transformers.ParakeetForTDT(head)

    def loss(self, batch: Batch) -> Tensor:
        inputs = nn.functional.pad(batch.targets, (1, 0), value=self.vocabulary - 1)
        return self.outputs(batch, labels=batch.targets, decoder_input_ids=inputs)["loss"]

    # Without generate(), which is slower. As in dsengine-bench, every step writes a label, at even intervals.
    def predict(self, batch: Batch) -> Tensor:
        valid = valid_mask(batch.lengths, batch.inputs.size(1), batch.inputs.device)
        frames = self.model.get_audio_features(batch.inputs, attention_mask=valid).pooler_output
        decoder, steps = self.model.decoder, batch.targets.size(1)
        tokens, state = [batch.targets[:, :1]], None
        for step in range(steps):
            hidden, state = decoder.lstm(decoder.embedding(tokens[-1]), state)
            logits = self.model.joint(
                decoder.decoder_projector(hidden), frames[:, step * frames.size(1) // steps, None]
            )
            tokens.append(logits[..., : self.vocabulary].argmax(2))
        return torch.cat(tokens, 1)


class ParakeetTdt(Transducer, FastConformer):
    """Parakeet TDT 0.6 B, on 80 bands."""

    vocabulary = 8193
    symbols_per_second = 6
    decoder_width, decoder_layers = 640, 2


class Whisper(LibraryWorkload):
    """Whisper with 80 bands, which pads every clip to 30 s."""

    vocabulary = 51865
    symbols_per_second = 4
    bands, window = 80, 3000

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        import transformers

        sizes = {"layers": layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
        both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
        config = transformers.WhisperConfig(vocab_size=self.vocabulary, d_model=width, dropout=dropout, **both)
        self.model = transformers.WhisperForConditionalGeneration(config)
        self.model.model.encoder.embed_positions.requires_grad_(False)

    def make_batch(self, lengths: list[int], device: torch.device) -> Batch:
        inputs = torch.randn(len(lengths), self.bands, self.window, device=device)
        return self.with_targets(inputs, torch.tensor(lengths), lengths, padding=-100)

    def loss(self, batch: Batch) -> Tensor:
        return self.model(batch.inputs, labels=batch.targets, use_cache=False).loss

    # Without generate(), which is slower.
    def predict(self, batch: Batch) -> Tensor:
        encoded, cache = self.model.model.encoder(batch.inputs), None
        tokens = [batch.targets[:, :1]]
        for _ in range(batch.targets.size(1)):
            output = self.model(encoder_outputs=encoded, decoder_input_ids=tokens[-1], past_key_values=cache)
            cache = output.past_key_values
            tokens.append(output.logits.argmax(2))
        return torch.cat(tokens, 1)

    def regions(self) -> list[nn.Module]:
        return list(self.model.model.encoder.layers)
