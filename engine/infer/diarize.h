// From a recording of any length to who spoke when.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "data/diarization/turns.h"
#include "engine/infer/activity.h"
#include "engine/infer/model.h"

namespace ds {

// The model's own settings, with those of `given` on top. Throws for a recogniser, and UsageError for a wrong value.
DiarizeOptions diarize_options(const Model& model, const Settings& given = {});

// The turns of a recording, by speaker and then by time. It is read a chunk at a time. Throws, naming the file, if it
// cannot be read.
std::vector<data::Turn> diarize(Stream& stream, const Model& model, const std::filesystem::path& audio,
                                const DiarizeOptions& options);

// For a recording whose [frames, width] features are at hand: a mask for each frame, as in Targets.
std::vector<int32_t> diarize_features(Stream& stream, const Model& model, std::span<const float> features,
                                      const DiarizeOptions& options);

}  // namespace ds
