// The registry: a line for each folder of models/ that holds an architecture. The first is the default of --arch.
DS_FAMILY(deepspeech2)
DS_FAMILY(eend)
DS_FAMILY(transformer)
DS_FAMILY(hybrid)
DS_FAMILY(wav2vec2)
DS_FAMILY(conformer)
DS_FAMILY(whisper)
DS_FAMILY(transducer)
