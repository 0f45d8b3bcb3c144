# EEND_PyTorch's larger CALLHOME model, trained on simulated two-speaker mixtures. Its smaller one has 2 layers and
# 25000 warm-up steps. callhome-eend-adapt.yaml is the second stage.
arch: eend

features: eend
sample-rate: 8000
frame-size: 200
frame-shift: 80
input-transform: logmel23_mn
context-size: 7
subsampling: 10

num-speakers: 2
hidden-size: 256
transformer-encoder-n-heads: 4
transformer-encoder-n-layers: 4
transformer-encoder-dropout: 0.1
dim-feedforward: 2048

num-frames: 500
batch-size: 64
epochs: 100
average-last: 10
seed: 777
optimizer: adam
beta2: 0.98
eps: 1e-9
max-norm: 0
lr: 1
lr-schedule: noam
warmup-steps: 100000
noam-delay: 1

chunk-size: 2000
median: 11
