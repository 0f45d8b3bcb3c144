# A small cache-aware Conformer with a TDT head, for AN4. It streams in chunks of 0.48 s.
# Run it with --val-fraction 0.08, so that held-out speakers choose the best epoch.
arch: transducer

features: log-mel
mel-bands: 40
window-size: 0.025
window: hann
normalize: global

subsampling-conv-channels: 32
hidden-size: 96
num-hidden-layers: 4
num-attention-heads: 3
intermediate-size: 256
conv-kernel-size: 15
dropout: 0.15
activation-dropout: 0.1
attention-dropout: 0.1
chunk-frames: 12
left-chunks: 2

decoder-hidden-size: 64
joint-hidden-size: 96
decoder-dropout: 0.3
ctc-loss-weight: 0.3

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
precision: auto
