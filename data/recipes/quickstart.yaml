# The quick start: a small DeepSpeech2 that learns from minutes of speech.
arch: deepspeech2

features: log-mel
mel-bands: 40
window-size: 0.025
window: hann
normalize: utterance

conv-channels: [32, 32]
conv-freq-kernels: [5, 3]
conv-time-kernels: [5, 3]
conv-freq-strides: [2, 2]
conv-time-strides: [3, 1]  # 33 frames a second, enough for quick speech
rnn-type: gru
hidden-size: 160
hidden-layers: 2
dropout: 0.2

speed-perturb: true
speed-method: stretch
spec-augment: true
freq-masks: 2
freq-mask-width: 8
time-masks: 2
time-mask-width: 16
time-mask-share: 0.1

epochs: 70
batch-seconds: 16
optimizer: adamw
weight-decay: 0.05
max-norm: 5
lr: 3e-3
lr-schedule: linear
min-lr: 1e-5
warmup-fraction: 0.15
warmup-from: 0.1
