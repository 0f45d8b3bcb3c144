# EEND_PyTorch's adaptation to real conversations. Give --finetune-from, which also decides the sizes and the features.
arch: eend

num-frames: 500
batch-size: 64
epochs: 100
average-last: 10
seed: 777
optimizer: adam
beta2: 0.999
eps: 1e-8
max-norm: 0
lr: 1e-5
lr-schedule: anneal
learning-anneal: 1
warmup-steps: 0

chunk-size: 2000
