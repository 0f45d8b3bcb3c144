#pragma once

#include "data/text/labels.h"

namespace ds::data {

// The labels' own text rules, and what follows from the labels themselves: the one case that they have, and no
// punctuation or hyphens if they have none.
TextRules written_form(const Labels& labels);

}  // namespace ds::data
