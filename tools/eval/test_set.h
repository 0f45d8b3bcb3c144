#pragma once

#include <memory>
#include <string>

#include "tools/eval/options.h"

namespace ds::cli {

// The test manifests, read as the model needs them. The ranks of a process share it.
class TestSet {
 public:
  virtual ~TestSet() = default;

  // Whether its references are speaker turns. That decides which options have an effect.
  virtual bool has_turns() const = 0;
  // Also loads into `options` what the ranks share in decoding. Returns what they must agree on beside the options and
  // the model. The files are part of that only with `hashes_files`. `second` is any model to compare with.
  virtual Settings read(const Model& model, const Model* second, EvalOptions& options, int threads, bool hashes_files,
                        const Warn& warn) = 0;
  // Every rank calls this, and the first prints the report. Returns its fault_of_score().
  virtual std::string score(Communicator& ranks, Model& model, Model* second, const EvalOptions& options) const = 0;
};

std::unique_ptr<TestSet> make_test_set(const Model& model);

}  // namespace ds::cli
