#pragma once

#include <vector>

#include "data/text/labels.h"

namespace ds::data {

// For each of the `wanted` labels, the `known` ones that spell its text or, if they cannot, its sound in Latin letters.
// There are none for a special symbol.
std::vector<std::vector<int>> spell_in_labels(const Labels& wanted, const Labels& known);

}  // namespace ds::data
