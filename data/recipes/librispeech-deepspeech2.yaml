# deepspeech.pytorch's published settings for its v2.0 LibriSpeech model: 86.6 million parameters, trained on all 960
# hours. That run used mixed precision, and its batch size counts for each GPU where ours counts over all of them.
# dsengine has not been trained to the end with this recipe.
arch: deepspeech2

features: spectrogram
sample-rate: 16000
window-size: 0.02
window-stride: 0.01
window: hamming
normalize: utterance

rnn-type: lstm
hidden-size: 1024
hidden-layers: 5

epochs: 60
batch-size: 64
sortaGrad: false
optimizer: sgd
momentum: 0.9
weight-decay: 1e-5
max-norm: 400
lr: 3e-4
lr-schedule: anneal
learning-anneal: 1.01
