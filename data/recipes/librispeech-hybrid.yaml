# ESPnet's published RNN settings for all 960 hours of LibriSpeech. Give --tokenizer a SentencePiece model of 5,000
# unigram pieces. ESPnet's run also had three pitch features and decoded with a language model, and its batch size
# counts for each GPU where ours counts over all of them. dsengine has not been trained to the end with this recipe.
arch: hybrid

features: kaldi-fbank
mel-bands: 80
normalize: global

etype: vggblstm
elayers: 5
eunits: 1024
eprojs: 1024
dropout-rate: 0.2
atype: location
adim: 1024
aconv-chans: 10
aconv-filts: 100
dlayers: 2
dunits: 1024
mtlalpha: 0.5

epochs: 10
batch-size: 20
maxlen-in: 800
maxlen-out: 150
optimizer: adadelta
criterion: acc
patience: 3

beam-width: 20
ctc-weight: 0.5
