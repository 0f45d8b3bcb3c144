// From a recording of any length to who spoke when.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "data/diarization/turns.h"
#include "engine/infer/activity.h"
#include "engine/infer/model.h"

namespace ds {

// The model's own settings, with those of `given` on top. Throws for a recogniser, and UsageError for a wrong value.
DiarizeOptions diarize_options(const Model& model, const Settings& given = {}, const Warn& warn = nullptr);

// The turns of a recording, by speaker and then by time. Its speakers are called <stem of the file>_<number>. It is
// read a chunk at a time. Throws, naming the file, if it cannot be read.
std::vector<data::Turn> diarize(Stream& stream, const Model& model, const std::filesystem::path& audio,
                                const DiarizeOptions& options);

// For a recording whose [frames, width] features are at hand: a mask for each frame, as in Targets.
std::vector<int32_t> diarize_features(Stream& stream, const Model& model, std::span<const float> features,
                                      const DiarizeOptions& options);

// Gives up to `count` more frames of a recording's features, and fewer only at its end.
using ReadFeatures = std::function<std::vector<float>(int64_t count)>;
// What both of the above are made from: `on_chunk` gets the activity of each chunk in turn.
void diarize_chunks(Stream& stream, const Model& model, const ReadFeatures& read, const DiarizeOptions& options,
                    const std::function<void(const Activity&)>& on_chunk);

}  // namespace ds
