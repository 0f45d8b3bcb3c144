#pragma once

#include <filesystem>
#include <vector>

#include "engine/infer/clustering/voice.h"
#include "engine/model/model.h"

namespace ds::clustering {

// A voice for each NAME.wav in the folder, or other audio file, and for each folder NAME/ of them. Throws, naming the
// file, if a sample cannot be read or has no speech, and if there is none.
std::vector<KnownVoice> enrol_folder(Stream& stream, const Model& model, const std::filesystem::path& folder);

}  // namespace ds::clustering
