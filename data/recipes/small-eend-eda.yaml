# A small EEND-EDA for one to three speakers that trains on a CPU. It mixes new 20-second conversations for each step,
# so --train-manifest lists utterances of single speakers.
arch: eend

# EEND's 23 bands show too little of a voice for so small a model.
features: log-mel
mel-bands: 80
window: hann
window-size: 0.064
window-stride: 0.025
context-size: 2
subsampling: 4
normalize: utterance

use-attractor: true
num-speakers: 3
hidden-size: 128
transformer-encoder-n-heads: 4
transformer-encoder-n-layers: 4
transformer-encoder-dropout: 0
dim-feedforward: 384

num-frames: 200
simulate:
  speakers: 1,2,2,3,3
  count: 2000
  pause: 2
  turn-taking: 0.25
  max-overlap: 2
  speed-min: 0.85
  speed-max: 1.15
  gain-min: -3
  gain-max: 3
  synthetic-noise: true
  noise-prob: 0.3
  noise-snrs: [10, 15, 20, 30]

epochs: 140
batch-size: 16
optimizer: adamw
weight-decay: 0.05
max-norm: 5
lr: 1.5e-3
lr-schedule: linear
warmup-steps: 300
min-lr: 1e-5

threshold: 0.5
attractor-threshold: 0.6
median: 11
