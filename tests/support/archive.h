#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace ds::test {

// Appends a float matrix to the bytes of a Kaldi archive, and returns the offset that an scp line gives for it.
inline size_t append_matrix(std::string& archive, const std::string& key, std::span<const float> values,
                            int32_t width) {
  archive += key;
  archive += ' ';
  const size_t offset = archive.size();
  archive.append("\0BFM ", 5);
  for (const int32_t extent : {static_cast<int32_t>(values.size()) / width, width}) {
    archive += '\4';
    archive.append(reinterpret_cast<const char*>(&extent), sizeof extent);
  }
  archive.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return offset;
}

}  // namespace ds::test
