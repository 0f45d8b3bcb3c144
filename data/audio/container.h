// What libsndfile does not tell: it reads a file that was cut short as if it were whole, and names nothing it refuses.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "data/audio/byte_source.h"

namespace ds::data {

struct Container {
  // The encoding's name, if it is one that libsndfile is known to refuse.
  std::string unsupported;
  bool cut_short = false;
  bool is_mp3 = false;
  // The decoder will take the length from the bit rate, as it must for an MP3 with no Xing header.
  bool length_is_estimate = false;
  // What the decoder is to be shown at these offsets, in place of sizes that a writer could not go back to fill in.
  std::map<int64_t, std::string> mended;
};

Container inspect_container(const ByteSource& file);

}  // namespace ds::data
