// From recordings of any length to timed words.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "data/cutting/cutter.h"
#include "engine/decode/options/decode_options.h"
#include "engine/infer/options/cut_options.h"
#include "engine/infer/transcript.h"
#include "engine/model/model.h"

namespace ds {

// `options`, with what they leave to the model filled in.
data::CutRules cut_rules(const Model& model, const CutOptions& options);

// It refers to its parts, which must outlive it.
struct Transcriber {
  Stream& stream;
  const Model& model;
  const DecodeOptions& decoding;
  data::CutRules cutting;
  int threads = 1;  // for features
  // Told now and then how far the work has come. What it throws ends the work.
  std::function<void(size_t recording, double seconds)> on_progress = [](size_t, double) {};
  // Told what a recording's text goes on with, for as long as that is sure to stay.
  std::function<void(size_t recording, const std::string& more)> on_text = [](size_t, const std::string&) {};

  // The pieces of all recordings share batches. A recording that cannot be read or does not fit in memory fails alone.
  std::vector<Transcript> transcribe(std::span<const data::AudioSource> recordings) const;
  // Times the words of a known text, as KnownText does. Throws if the network cannot align.
  Transcript align(const data::AudioSource& recording, std::string_view text, const Warn& warn) const;
};

// The batch of clips that are at the model's sample rate.
data::Batch batch_of_clips(const Model& model, std::span<const data::Piece> clips, int threads);

// Runs a moment of made-up input through the model, so that the packed forms of its weights are made on `stream`. Other
// streams may then share the model at once, and their memory holds none of it.
void warm_up(Stream& stream, const Model& model);

}  // namespace ds
