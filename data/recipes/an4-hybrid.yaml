# A small hybrid CTC/attention model for AN4. It stacks frames: behind a small VGG front end, CTC stayed blank for
# a dozen epochs.
arch: hybrid

features: log-mel
mel-bands: 40
window-size: 0.025
window: hann
normalize: band
context-size: 2
subsampling: 4

etype: blstm
elayers: 3
eunits: 128
eprojs: 128
dropout-rate: 0.2
atype: location
adim: 128
aconv-chans: 10
aconv-filts: 15
dunits: 128
dropout-rate-decoder: 0.2
mtlalpha: 0.5
lsm-type: unigram
lsm-weight: 0.05

speed-perturb: true
speed-method: resample
spec-augment: true
freq-masks: 2
freq-mask-width: 8
time-masks: 2
time-mask-width: 16
time-mask-share: 0.15

epochs: 80
batch-size: 16
optimizer: adamw
weight-decay: 0.05
lr: 2e-3
lr-schedule: linear
min-lr: 1e-5
warmup-fraction: 0.02
warmup-from: 0.1

beam-width: 10
ctc-weight: 0.5
