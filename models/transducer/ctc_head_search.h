#pragma once

#include "engine/decode/options/decode_options.h"
#include "engine/decode/search.h"

namespace ds::transducer {

// The CTC search, for a network whose streams give the encoder's frames. `head` makes log-probabilities of those.
std::unique_ptr<Search> search_ctc_head(const DecodeOptions& options, const SearchSymbols& symbols,
                                        Context::Block head);

}  // namespace ds::transducer
