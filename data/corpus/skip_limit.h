#pragma once

#include <cstdint>
#include <string_view>

#include "common/options.h"
#include "data/corpus/corpus.h"

namespace ds::data {

// How much of a set may be unusable before a command fails.
struct SkipLimit {
  // So few are never too many, however small the set.
  static constexpr int64_t kFewRows = 10;

  bool strict = false;
  double most_share = 0.1;
  bool allows_empty_text = false;

  void describe(OptionList& list);
  // The same without --strict, for a command that words it otherwise.
  void describe_share(OptionList& list);
  // For a command that reads transcripts.
  void describe_empty_text(OptionList& list);

  bool is_passed_by(int64_t unusable, int64_t rows) const;
  // Throws if it is passed. `role` names the set: "the training set".
  void require_within(std::string_view role, int64_t unusable, int64_t rows) const;
  // Unless they are allowed, reports the rows that have no transcript, and throws if they pass the limit.
  void check_empty_texts(std::string_view role, const Corpus& corpus, const Warn& warn) const;
};

}  // namespace ds::data
