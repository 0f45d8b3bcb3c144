#pragma once

#include "data/corpus/corpus.h"

namespace ds {

// The rows as a run record of format 1 hashed them. That counts a segment of Opus at the rate of the encoder's input,
// which for speech is 16 kHz, and not at 48 kHz.
data::Corpus rows_of_format_1(const data::Corpus& corpus);

}  // namespace ds
