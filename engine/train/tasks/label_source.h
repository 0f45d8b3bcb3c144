#pragma once

#include <optional>
#include <string>

#include "common/options.h"
#include "data/corpus/skip_limit.h"
#include "engine/model/model.h"
#include "engine/train/run/identity.h"
#include "engine/train/run/observer.h"

namespace ds {

// The options that say where a recogniser's labels come from, and what becomes of text that they cannot spell.
class LabelSource {
 public:
  void describe(OptionList& list);
  // Whether the labels are those of `origin`, which may be null.
  bool takes_those_of(const Model* origin) const;
  // For Task::implied_defaults(), given the `text` rules so far.
  Settings implied_defaults(const Model* origin, const data::TextRules& text) const;
  // Those of the file that was named, or else of `origin`, which may be null. With neither, it is up to the text.
  std::optional<data::Labels> read(LabelScheme scheme, const Model* origin) const;
  // What read() gave, extended by the training text if that was asked for, or else the characters of that text.
  data::Labels complete(std::optional<data::Labels> given, LabelScheme scheme, const data::Corpus& training_set,
                        TrainingObserver& observer) const;
  // Names the characters that are not labels. Throws, with the remedies, if too many rows have them.
  void require_spelt(const data::Corpus& training_set, const data::Labels& labels, const data::SkipLimit& limit,
                     const Warn& warn) const;
  bool allows_unknown() const { return allows_unknown_; }

 private:
  std::string labels_path_, dictionary_, tokenizer_;
  bool extends_ = false, allows_unknown_ = false;
};

// For a model that writes capitals and punctuation, and would unlearn them.
void warn_about_style(const data::Corpus& training_set, const data::Labels& labels, const Warn& warn);

// For Task::identity().
void add_to_identity(const data::Labels& labels, RunIdentity& identity);

}  // namespace ds
