#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "common/error.h"
#include "common/random.h"
#include "data/audio/audio_file.h"
#include "data/audio/folder.h"

namespace ds::data {

// The recordings under a folder. Only their names and lengths are kept; segments are read when they are needed.
class NoiseFolder {
 public:
  // Throws if the folder holds no usable audio.
  NoiseFolder(const std::filesystem::path& folder, const Warn& warn, const FileCheck& check = nullptr);

  // Adds a random segment of a random recording, scaled to `level` times the RMS of `samples`. A recording shorter than
  // the clip is repeated.
  void add_to(std::span<float> samples, int sample_rate, double level, Random& random) const;

 private:
  struct Recording {
    std::filesystem::path path;
    AudioInfo info;
  };

  std::vector<Recording> recordings_;
};

}  // namespace ds::data
