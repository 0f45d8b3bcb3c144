#pragma once

#include <memory>
#include <string>

#include "common/options.h"
#include "data/text/normalizer.h"

namespace ds::cli {

struct NormalizerOptions {
  enum class Kind { none, english, basic };

  Kind kind = Kind::none;
  std::string spellings;

  void describe(OptionList& list);
  // Null for none. It may download the spellings.
  std::shared_ptr<const data::Normalizer> make() const;
};

}  // namespace ds::cli
