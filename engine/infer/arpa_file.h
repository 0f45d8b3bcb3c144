#pragma once

#include <filesystem>

#include "engine/lm/arpa.h"

namespace ds {

// Reads it as a stream: plain or gzipped, a file or a pipe.
lm::NgramModel read_arpa(const std::filesystem::path& path, const Warn& warn);

}  // namespace ds
