#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "engine/decode/hypothesis.h"

namespace ds {

// The language that most of some speech is in.
class LanguageVote {
 public:
  void add(const SpokenLanguage& found, double seconds) {
    if (!found.code.empty()) weights_[found.code] += found.certainty * seconds;
  }
  // Empty if nothing has told one.
  std::string winner() const {
    return weights_.empty() ? "" : std::ranges::max_element(weights_, {}, &Weights::value_type::second)->first;
  }
  // Speech may change its language, but an unsure guess at another is more often a mistake.
  bool overrules(const SpokenLanguage& found) const { return !is_sure(found) && found.code != winner(); }
  static bool is_sure(const SpokenLanguage& found) {
    constexpr double kSure = 0.9;
    return found.code.empty() || found.certainty >= kSure;
  }

 private:
  using Weights = std::map<std::string, double>;

  Weights weights_;
};

}  // namespace ds
