#pragma once

#include "tools/eval/options.h"

namespace ds::cli {

// The model to compare with, and the test manifests as it needs them.
struct SecondModel {
  Model& model;
  const data::Corpus& corpus;
  const DecodeOptions& decoding;
};

// Every rank calls this, and the first prints the report. Returns its fault_of_score(). `second` may be null.
std::string score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus, const SecondModel* second,
                             const EvalOptions& options);

}  // namespace ds::cli
