#pragma once

#include <filesystem>

#include "engine/infer/evaluate.h"

namespace ds::cli {

// The JSON of ESPnet's asr_recog.py, which its scoring scripts read. The evaluation must have n-best lists.
void write_espnet_result(const std::filesystem::path& path, const Evaluation& evaluation, const data::Corpus& corpus,
                         const data::Labels& labels);

}  // namespace ds::cli
