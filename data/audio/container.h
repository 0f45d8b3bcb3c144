// What libsndfile does not tell: it reads a file that was cut short as if it were whole, and names nothing it refuses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "data/audio/byte_source.h"

namespace ds::data {

struct Container {
  // The encoding's name, if it is one that libsndfile is known to refuse.
  std::string unsupported;
  bool cut_short = false;
  // The decoder will take the length from the bit rate, as it must for an MP3 with no Xing header.
  bool length_is_estimate = false;
  // The offset of a WAV data size that a writer left at zero although samples follow.
  std::optional<int64_t> unwritten_size_at;
};

Container inspect_container(const ByteSource& file);

}  // namespace ds::data
