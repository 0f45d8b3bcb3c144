#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/text/labels.h"

namespace ds::data {

constexpr std::string_view kBlankSymbol = "_";

// Puts the scheme's special symbols around the units. A dictionary has its <unk> among them, or goes without.
LabelSpec lay_out(const std::vector<std::string>& units, LabelScheme scheme, Units kind = Units::characters,
                  std::string tokenizer = {});

}  // namespace ds::data
