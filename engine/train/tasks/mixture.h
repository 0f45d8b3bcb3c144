#pragma once

#include <string>
#include <vector>

#include "common/options.h"
#include "data/corpus/corpus.h"
#include "data/text/labels.h"
#include "engine/train/run/identity.h"
#include "engine/train/run/observer.h"
#include "engine/train/run/options.h"

namespace ds {

// What each manifest of a recogniser's run weighs, and which language it is in.
class Mixture {
 public:
  void describe(OptionList& list);
  // Throws UsageError unless they fit the manifests.
  void validate(const TrainOptions& options);

  // By training manifest; none if they are not given.
  const std::vector<double>& weights() const { return weights_; }

  // These give the rows the languages of their manifests.
  void set_languages(data::Corpus& training_set) const;
  void set_language(data::Corpus& validation_set, size_t manifest) const;
  // The --language that the rows imply: theirs if they have but one, "auto" for several, and "" if they name none.
  // Throws for a row whose language is not `known`, unless the run has a --language for such rows.
  std::string settle_language(const data::Corpus& training_set, const data::LanguageLabels& known, bool has_fallback,
                              TrainingObserver& observer) const;
  // For a model that is told no language.
  void warn_if_languages_are_given(const Warn& warn) const;

  // What each manifest adds to an epoch.
  void report(const std::vector<std::string>& manifests, const data::Corpus& training_set,
              TrainingObserver& observer) const;
  void add_to(RunIdentity& identity) const;

 private:
  std::vector<std::string> weight_words_, train_languages_, val_languages_;
  std::vector<double> weights_;
};

}  // namespace ds
