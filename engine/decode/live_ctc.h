// The CTC searches, fed in parts. Their frames are log-probabilities, [frames, classes].
#pragma once

#include <memory>

#include "engine/decode/options/decode_options.h"
#include "engine/decode/search.h"

namespace ds {

std::unique_ptr<LiveSearch> live_best_path(const SearchSymbols& symbols);
// It keeps only the last seconds open: older labels are settled, and their frames are forgotten.
std::unique_ptr<LiveSearch> live_prefix_search(const DecodeOptions& options, const SearchSymbols& symbols,
                                               double frame_seconds);

}  // namespace ds
