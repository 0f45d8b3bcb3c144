#pragma once

#include <cstdint>

#include "data/audio/byte_source.h"

namespace ds::data {

// Of `length` and up to 64 KiB of those bytes: all of a few, and blocks spread evenly over more.
uint64_t sampled_hash(const ByteSource& bytes, int64_t first, int64_t length);
uint64_t sampled_hash(const AudioSource& source);

}  // namespace ds::data
