#include "data/audio/sampled_hash.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

namespace ds::data {

uint64_t sampled_hash(const ByteSource& bytes, int64_t first, int64_t length) {
  constexpr int64_t kBlockBytes = 4096, kMostBlocks = 16;
  const int64_t blocks = std::min((length + kBlockBytes - 1) / kBlockBytes, kMostBlocks);
  const int64_t count = std::min(length, kBlockBytes);
  std::array<char, kBlockBytes> block{};
  uint64_t hash = length;
  for (int64_t i = 0; i < blocks; ++i) {
    bytes.read(first + (length - count) * i / std::max<int64_t>(blocks - 1, 1), block.data(), count);
    hash = XXH3_64bits_withSeed(block.data(), count, hash);
  }
  return hash;
}

uint64_t sampled_hash(const AudioSource& source) {
  const ByteSource bytes(source);
  return sampled_hash(bytes, 0, bytes.size());
}

}  // namespace ds::data
