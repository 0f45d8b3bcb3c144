#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/options.h"
#include "data/corpus/skip_limit.h"

namespace ds::cli {

// The text that a command learns from.
struct SentenceSources {
  std::vector<std::string> manifests, text_files;
  data::SkipLimit skips;

  void describe(OptionList& list);
  // Throws UsageError if there is neither.
  void require_some() const;
  // Makes `out` the command's output, and checks it before anything is read.
  void claim_output(const std::string& out) const;
  // Hands over each normalised sentence. If `take` throws, the line is a bad one. Then checks the output against the
  // files that the manifests name.
  void read(const std::function<void(const std::string&)>& take) const;
};

}  // namespace ds::cli
