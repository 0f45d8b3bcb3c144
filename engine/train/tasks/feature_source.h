#pragma once

#include <string>

#include "data/augmentation/augment_options.h"
#include "engine/model/model.h"
#include "engine/train/run/identity.h"
#include "engine/train/run/observer.h"

namespace ds {

// Settles what the options leave to the training set: whether the features are ready ones, and their global statistics.
class FeatureSource {
 public:
  // The list must have the feature options, and last until choose() has asked it which of them were given.
  void describe(OptionList& list);

  // Ready features take the place of a front end that nobody asked for. Throws UsageError for one that was asked for
  // and is not as wide as they are. `origin` may be null.
  data::FeatureOptions choose(data::FeatureOptions features, const data::Corpus& training_set, const Model* origin,
                              TrainingObserver& observer) const;
  // From --cmvn-path, else from an origin with the same features, else measured. Rows that cannot be read are skipped.
  data::Cmvn statistics(const data::FeatureOptions& features, data::Corpus& training_set, const Model* origin,
                        int threads, TrainingObserver& observer) const;

 private:
  std::string cmvn_path_;
  const Option *kind_ = nullptr, *normalize_ = nullptr;
};

// For Task::identity(): what FeatureSource has added to the options.
void add_to_identity(const data::FeatureOptions& features, RunIdentity& identity);

// Whether it has utterances, and none is audio.
bool is_all_ready(const data::Corpus& corpus);
// Turns off what alters samples, with a warning if that is anything.
data::AugmentOptions without_audio_augmentation(data::AugmentOptions options, const Warn& warn);

}  // namespace ds
