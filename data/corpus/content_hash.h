// Tells recordings apart by their bytes, wherever they lie and whenever they were written.
#pragma once

#include <cstdint>
#include <filesystem>

#include "data/corpus/utterance.h"

namespace ds::data {

// Of the file's size and up to 64 KiB of it: all of a small one, and blocks spread evenly over a larger one.
uint64_t content_hash(const std::filesystem::path& path);
// Of the whole file or matrix that the utterance is a part of. `pipes` are those that it was read with, or null.
uint64_t content_hash(const Utterance& utterance, const Pipes* pipes);

}  // namespace ds::data
