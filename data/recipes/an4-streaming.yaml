# A small DeepSpeech2 for AN4 that can stream: one direction, a short lookahead, and causal normalisation.
arch: deepspeech2

features: log-mel
mel-bands: 40
window-size: 0.025
window: hann
normalize: causal

conv-channels: [32, 32]
conv-freq-kernels: [5, 3]
conv-time-kernels: [5, 3]
conv-freq-strides: [2, 2]
conv-time-strides: [2, 2]
rnn-type: lstm
hidden-size: 160
hidden-layers: 3
bidirectional: false
lookahead-context: 6
dropout: 0.25

speed-perturb: true
speed-method: resample
spec-augment: true
freq-masks: 2
freq-mask-width: 8
time-masks: 2
time-mask-width: 16
time-mask-share: 0.15

epochs: 100
batch-size: 16
optimizer: adamw
weight-decay: 0.05
max-norm: 5
lr: 3e-3
lr-schedule: linear
min-lr: 1e-5
warmup-fraction: 0.15
warmup-from: 0.1
