#pragma once

#include <functional>
#include <span>

#include "data/corpus/corpus.h"

namespace ds {

// Runs `work` on one rank's share of a batch. If memory runs out, the error names the longest clip and what to change.
void naming_clips_if_out_of_memory(const data::Corpus& corpus, std::span<const int64_t> share,
                                   const std::function<void()>& work);

}  // namespace ds
