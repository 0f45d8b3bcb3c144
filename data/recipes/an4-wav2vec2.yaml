# Fine-tunes wav2vec 2.0 base, as it was trained on LibriSpeech, on AN4. It keeps that model's labels and output layer.
arch: wav2vec2
finetune-from: hf:facebook/wav2vec2-base-960h
freeze-feature-encoder: true

layerdrop: 0.05
mask-time-prob: 0.05
mask-time-length: 5
mask-time-min-masks: 0

val-fraction: 0.05
max-steps: 210  # 1.4 epochs
batch-size: 6
optimizer: adamw
beta2: 0.98
max-norm: 1
lr: 1e-4
lr-schedule: linear
warmup-fraction: 0.1
