#pragma once

#include <fmt/core.h>

#include <string>

#include "engine/metrics/error_rate.h"

namespace ds::cli {

// "WER 43.6%  CER 14.2%"
inline std::string headline(const ErrorCounts& errors) {
  return fmt::format("WER {:.1f}%  CER {:.1f}%", errors.words.percent(), errors.characters.percent());
}

}  // namespace ds::cli
