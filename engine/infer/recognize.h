#pragma once

#include <string>
#include <vector>

#include "engine/infer/decode_options.h"
#include "engine/model/model.h"
#include "engine/model/recognition_network.h"
#include "engine/runner/shared_batch.h"

namespace ds {

struct Recognition {
  // The best first. There is at least one.
  std::vector<std::string> texts;
  std::vector<double> scores;
  std::vector<std::vector<int32_t>>
      symbols;  // as Hypothesis::symbols() has them; different ones may spell the same text

  struct Facts {
    int32_t frames = 0, blank_frames = 0;  // of the network's CTC output, if it has one
    bool finite = true;                    // whether its output is
    bool capped = false;                   // whether the search cut the best text off at its length limit
    // Only with targets:
    double loss = 0;
    int32_t teacher_forced_hits = 0, teacher_forced_steps = 0;
  } facts;
  SpokenLanguage language;  // only on one device

  const std::string& text() const { return texts.front(); }
};

// The normalised text.
std::string spell(const data::Labels& labels, std::span<const int32_t> symbols);

// What a search needs to know of the labels, which must outlive the result.
CountWords word_counter(const data::Labels& labels);

// On one device. `targets` may be null.
std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch,
                                   const DecodeOptions& options, const Targets* targets = nullptr);

// Every rank calls this together and gets the result for the whole batch. `targets` are of its own share, or null.
std::vector<Recognition> recognize(Communicator& ranks, const Model& model, const SharedBatch& batch,
                                   const DecodeOptions& options, const Targets* targets = nullptr);

}  // namespace ds
