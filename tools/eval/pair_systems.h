// What makes a comparison fair: one form of text, and one list of utterances.
#pragma once

#include "engine/infer/evaluate.h"

namespace ds::cli {

// The form that both can be held to: what either one's rules drop is dropped. Options that are `given` go on top.
data::TextRules common_rules(const Model& model, const Model& other, const Settings& given);

// For two evaluations of the same manifests: leaves in each only the utterances that both have, in one order.
void keep_common_utterances(Evaluation& own, Evaluation& other);

// For two files of hypotheses: gives both the same utterances in one order. Throws if the files have made different
// ones of the references. With alternatives, each may have chosen its own reading.
void match_utterances(Evaluation& own, Evaluation& other, const std::string& own_path, const std::string& other_path,
                      bool has_alternatives);

}  // namespace ds::cli
