// A transducer can pass over a whole sentence, and hear it well when it comes with other edges.
#pragma once

#include <functional>
#include <vector>

#include "data/cutting/cutter.h"
#include "engine/decode/hypothesis.h"
#include "engine/model/model.h"

namespace ds {

// Has `hear` decode each stretch of the piece that has sound and no tokens, and adds the words that it is sure of.
void fill_in_wordless_speech(const Model& model, const data::Piece& piece, std::vector<Token>& tokens,
                             const std::function<std::vector<Token>(const data::Piece&)>& hear);

}  // namespace ds
