#pragma once

#include <string>

#include "engine/infer/evaluate.h"

namespace ds::cli {

// The JSON of ESPnet's asr_recog.py, which its scoring scripts read. The evaluation must have n-best lists.
std::string as_espnet_result(const Evaluation& evaluation, const data::Corpus& corpus, const data::Labels& labels);

}  // namespace ds::cli
