#pragma once

#include "common/on_progress.h"

namespace ds::data {

class Pipes;

struct CorpusOptions {
  int sample_rate = 16000;
  int threads = 1;
  bool needs_text = true;
  // Which to take from a Kaldi directory that has both wav.scp and feats.scp.
  bool prefers_features = false;
  // The time from one ready frame to the next. Archives do not record it.
  double frame_seconds = 0.01;
  // Runs the commands that stand for audio, and must outlive the corpus. With none, their rows are bad ones.
  const Pipes* pipes = nullptr;
  // Its audio will be read at its own rate, so there is no warning of resampling.
  bool keeps_audio = false;
  // Gives each utterance its `content`. A shard's always have it.
  bool hashes_contents = false;
  // May be empty. It is used for as long as the corpus is.
  OnProgress progress;
};

}  // namespace ds::data
