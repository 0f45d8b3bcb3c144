#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "common/error.h"
#include "common/random.h"
#include "data/audio/folder.h"

namespace ds::data {

// Reverberation by one impulse response. It keeps scratch space, so only one thread may use it.
class Room {
 public:
  // The response must have a sample.
  explicit Room(std::span<const float> response);
  ~Room();

  // Keeps the length and the power, and brings the response's peak forward to time 0, so that labels stay true.
  void reverberate(std::vector<float>& samples);

 private:
  struct Convolver;

  std::unique_ptr<Convolver> convolver_;
  int64_t peak_;
};

// The impulse responses under a folder. Only their names are kept.
class RoomFolder {
 public:
  static constexpr int kSeconds = 2;

  // Throws if the folder holds no usable audio.
  RoomFolder(const std::filesystem::path& folder, const Warn& warn, const FileCheck& check);

  // Of the first kSeconds of a random file.
  std::unique_ptr<Room> draw(int sample_rate, Random& random) const;

 private:
  std::vector<std::filesystem::path> files_;
};

}  // namespace ds::data
