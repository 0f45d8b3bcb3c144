// The form in which a language model and boosts see a recogniser's text.
#pragma once

#include <span>
#include <string>

#include "engine/decode/guide.h"
#include "engine/model/model.h"

namespace ds {

// For a model that writes prose, a mark is a space unless the language model has marks, and case is ignored if that has
// only one. Otherwise they would pay the search to leave them out. `lm_words` is empty if there is none.
GuidedForm guided_form(const Model& model, std::span<const std::string> lm_words);

std::string in_guided_form(const std::string& text, GuidedForm form);

}  // namespace ds
