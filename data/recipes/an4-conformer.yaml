# A small Conformer for AN4. Run it with --val-fraction 0.08, so that held-out speakers choose the best epoch.
arch: conformer

features: nemo-mel
mel-bands: 40

subsampling-conv-channels: 32
hidden-size: 96
num-hidden-layers: 4
num-attention-heads: 3
intermediate-size: 256
conv-kernel-size: 15
dropout: 0.15
activation-dropout: 0.1
attention-dropout: 0.1

speed-perturb: true
speed-method: resample
spec-augment: true
freq-masks: 2
freq-mask-width: 8
time-masks: 2
time-mask-width: 16
time-mask-share: 0.15

epochs: 100
batch-size: 12
optimizer: adamw
weight-decay: 0.05
max-norm: 5
lr: 2.5e-3
lr-schedule: linear
min-lr: 1e-5
warmup-fraction: 0.1
