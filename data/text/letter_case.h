#pragma once

#include <string>
#include <string_view>

#include "data/text/text_rules.h"

namespace ds::data {

// Unicode's full case mappings, whatever the locale, of a composed text. The result may need composing again. The
// symbol <unk> stays as it is.
std::u32string in_case(std::u32string_view text, TextCase wanted, bool turkish_i);

}  // namespace ds::data
