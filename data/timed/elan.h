#pragma once

#include <string_view>
#include <vector>

#include "data/timed/tiers.h"

namespace ds::data {

struct ElanDocument {
  std::vector<Tier> tiers;
  std::vector<LinkedMedia> media;
};

// An annotation that refers to another gets its times. Throws, naming `name` and the line, for what is no EAF file.
ElanDocument parse_elan(std::string_view name, std::string_view text);

}  // namespace ds::data
