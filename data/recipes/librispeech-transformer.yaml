# The settings of end2end-asr-pytorch's published recipe, which is for AISHELL; it has none for LibriSpeech.
# This has not been trained in full.
arch: transformer

features: spectrogram

feat_extractor: vgg_cnn
num-layers: 4
num-heads: 8
dim-model: 512
dim-key: 64
dim-value: 64
dim-inner: 2048
dropout: 0.1

epochs: 1000  # the peer's default; model.safetensors is the best so far, so stop when it is good enough
batch-size: 12
shuffle: true
optimizer: adam
lr-schedule: noam
lr: 1
warmup-steps: 4000
min-lr: 1e-6
criterion: loss

decoder: beam
search: end2end
beam-width: 8
maxlenratio: 1  # the peer stops at 300 symbols, and LibriSpeech has longer texts
