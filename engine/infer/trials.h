#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/infer/evaluate.h"

namespace ds {

struct Trials {
  std::vector<ErrorCounts> errors;  // for each way to decode
  int64_t utterances = 0;
  bool finite = true;  // false if any output held a NaN
};

// Scores a corpus under many decodings. The network runs once on each batch, and its output serves them all; an
// attention decoder runs for each. Every rank calls this and gets the whole result. `on_batch` is as for evaluate().
Trials try_decodings(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                     const EvaluationOptions& options, std::span<const DecodeOptions> decodings,
                     const std::function<void(const data::Batch&)>& on_batch);

}  // namespace ds
