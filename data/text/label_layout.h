// How new labels are laid out under each scheme. Labels that exist know only their roles.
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
// For symbols that are laid out so already, the special ones included.
LabelSpec laid_out(std::vector<std::string> symbols, LabelScheme scheme, Units kind = Units::characters);

// Whether they are the roles that the scheme gives, wherever those are. Any labels may have an unknown, or lack it.
bool are_roles_of(const Roles& roles, LabelScheme scheme);

}  // namespace ds::data
