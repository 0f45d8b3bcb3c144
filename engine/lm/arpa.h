// The text format of back-off n-gram models, as KenLM, SRILM and IRSTLM write it.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "common/error.h"
#include "engine/lm/ngram_model.h"

namespace ds::lm {

// Fills the start of a buffer and says how much; 0 at the end.
using ReadBytes = std::function<size_t(std::span<char>)>;

// Holds one block of the text at a time. Errors give `name` and the line.
NgramModel parse_arpa(const std::string& name, const ReadBytes& read, const Warn& warn);

// Plain or gzipped. It may be a pipe.
NgramModel read_arpa(const std::filesystem::path& path, const Warn& warn);

}  // namespace ds::lm
