# A small Transformer for AN4. So little speech teaches attention no alignment, so CTC helps in training and decoding.
# On 15% of the training speakers, held out with --val-fraction, these settings gave a CER of 9.4%.
arch: transformer

features: log-mel
mel-bands: 40
window-size: 0.025
window: hann
normalize: band

vgg-channels: [16, 32]
num-layers: 3
num-heads: 4
dim-model: 96
dim-key: 24
dim-value: 24
dim-inner: 384
dropout: 0.1
label-smoothing: 0.1
mtlalpha: 0.5

speed-perturb: true
speed-method: resample
spec-augment: true
freq-masks: 2
freq-mask-width: 8
time-masks: 2
time-mask-width: 16
time-mask-share: 0.15

epochs: 70
batch-size: 12
optimizer: adamw
weight-decay: 0.05
max-norm: 5
lr: 2e-3
lr-schedule: linear
min-lr: 1e-5
warmup-steps: 600

decoder: beam
search: espnet
beam-width: 10
ctc-weight: 0.5
