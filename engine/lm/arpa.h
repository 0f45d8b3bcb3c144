// The text format of back-off n-gram models, as KenLM, SRILM and IRSTLM write it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/error.h"
#include "engine/lm/ngram_model.h"

namespace ds::lm {

// Gives a line without its end, which lasts until the next call. Returns false if there is none left.
using NextLine = std::function<bool(std::string_view&)>;

// Errors give `name` and the line.
NgramModel parse_arpa(const std::string& name, const NextLine& next_line, const Warn& warn);

// Throws, with the way to an ARPA file, if a file that starts so is in one of those tools' own formats.
void refuse_other_formats(const std::string& name, std::string_view start);

}  // namespace ds::lm
