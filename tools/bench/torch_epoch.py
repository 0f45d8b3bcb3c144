#!/usr/bin/env python3
"""One epoch of ds2-small in PyTorch, from audio files to a saved model, for compare.py to time.

Clips of like length share a batch, so there is little padding, and a worker loads the audio ahead.
"""

import argparse
import random
from pathlib import Path

import soundfile
import torch
from batch_options import positive_int
from peer_features import HOP, WINDOW, normalised_features, read_manifest
from torch_models import make_model
from torch_workload import Batch


def load_batch(rows: list[tuple[Path, list[int]]]) -> Batch:
    window = torch.hamming_window(WINDOW, periodic=False)

    def spectrogram(samples: object) -> torch.Tensor:
        return torch.stft(torch.as_tensor(samples), WINDOW, HOP, window=window, return_complex=True).abs().log1p().T

    features = [normalised_features(path, spectrogram) for path, _ in rows]
    targets = [torch.tensor(labels) for _, labels in rows]
    inputs, padded_targets = (torch.nn.utils.rnn.pad_sequence(part, batch_first=True) for part in (features, targets))
    lengths, target_lengths = (torch.tensor([len(one) for one in part]) for part in (features, targets))
    return Batch(inputs.transpose(1, 2)[:, None].contiguous(), lengths, padded_targets, target_lengths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train-manifest", type=Path, required=True)
    parser.add_argument("--save-folder", type=Path, required=True)
    parser.add_argument("--batch-size", type=positive_int, required=True)
    parser.add_argument("--threads", type=positive_int, required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.allow_tf32 = False

    model = make_model("ds2-small", packed=args.device == "cuda").to(args.device)
    texts = sorted(read_manifest(args.train_manifest), key=lambda row: -soundfile.info(row[0]).frames)
    alphabet = sorted({character for _, text in texts for character in text})
    if len(alphabet) >= model.vocabulary:
        parser.error(f"the transcripts may have at most {model.vocabulary - 1} different characters")
    rows = [(path, [1 + alphabet.index(character) for character in text]) for path, text in texts]
    plan = [rows[first : first + args.batch_size] for first in range(0, len(rows), args.batch_size)]
    random.Random(0).shuffle(plan)

    optimizer = model.make_optimizer()
    for batch in torch.utils.data.DataLoader(plan, batch_size=None, collate_fn=load_batch, num_workers=1):
        batch.inputs, batch.targets = batch.inputs.to(args.device), batch.targets.to(args.device)
        optimizer.zero_grad()
        model.loss(batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), model.clip_norm, foreach=True)
        optimizer.step()
    torch.save(model.state_dict(), args.save_folder / "model.pt")


if __name__ == "__main__":
    main()
