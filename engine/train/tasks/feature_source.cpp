#include "engine/train/tasks/feature_source.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "common/strings.h"
#include "data/batching/front_end.h"

namespace ds {
namespace {

// 0 if no utterance is ready.
int commonest_width(const data::Corpus& corpus) {
  std::map<int, int64_t> uses = {{0, 0}};
  for (const auto& [width, rows] : corpus.summary().ready_widths) uses[width] = rows.count;
  return std::max_element(uses.begin(), uses.end(), [](auto& a, auto& b) { return a.second < b.second; })->first;
}

bool was_given(const Option* option) { return option != nullptr && option->given(); }

}  // namespace

void FeatureSource::describe(OptionList& list) {
  list.group("Features");
  Option& path = list.add("cmvn-path", cmvn_path_, "Kaldi's cmvn.ark, in place of statistics of the training set");
  kind_ = &list.at("features");
  normalize_ = &list.at("normalize");
  path.only_with("--normalize global or causal",
                 [this] { return normalize_->text() == "global" || normalize_->text() == "causal"; });
}

data::FeatureOptions FeatureSource::choose(data::FeatureOptions features, const data::Corpus& training_set,
                                           const Model* origin, TrainingObserver& observer) const {
  const int width = commonest_width(training_set);
  if (features.takes_audio()) {
    if (!is_all_ready(training_set)) return features;
    if (was_given(kind_) || origin != nullptr) {
      const int computed = data::FeatureExtractor(features).width();
      const std::string kind = settings_of(features).at("features");
      if (computed == width) {
        observer.note(fmt::format("features: the ready ones are taken as they are; --features {}{} will be for audio",
                                  kind, features.uses_cmvn() ? " and the global statistics" : ""));
        return features;
      }
      if (was_given(kind_)) {
        fail<UsageError>(
            "--features {} has width {}, but the ready features of the training set have width {}. Give --features "
            "ready, and --normalize none if they are normalised already",
            kind, computed, width);
      }
      observer.warn(fmt::format("--features {} has width {}, so ready features of width {} take its place", kind,
                                computed, width));
    }
    features.front_end = &data::kReadyFeatures;
    features.feature_width = width;
  } else if (width == 0) {
    fail("the features are to be ready ones, but the training set is audio; name a data.json or a feats.scp");
  } else if (features.feature_width == 0) {
    features.feature_width = width;
  }
  // Dumps are usually normalised already.
  const bool inherited = origin != nullptr && !origin->features().options().takes_audio();
  if (!was_given(normalize_) && !inherited) {
    if (features.uses_cmvn() && !cmvn_path_.empty()) {
      observer.warn(
          "--cmvn-path has no effect here: ready features count as normalised already. Give --normalize global if "
          "they are not, or the --features that made them if the model is to take audio too");
    }
    features.normalize = data::Normalization::none;
  }
  observer.note(fmt::format("features: ready ones of width {}, with --normalize {}; the model will not take audio",
                            features.feature_width, settings_of(features).at("normalize")));
  return features;
}

data::Cmvn FeatureSource::statistics(const data::FeatureOptions& features, data::Corpus& training_set,
                                     const Model* origin, int threads, TrainingObserver& observer) const {
  const data::FeatureExtractor extractor(features);
  const auto announce = [&](data::Cmvn cmvn, std::string_view source) {
    observer.note(fmt::format("global CMVN: {}, from {}", counted(std::llround(cmvn.count), "frame"), source));
    return cmvn;
  };
  if (!cmvn_path_.empty()) return announce(data::read_cmvn(cmvn_path_, extractor.raw_width()), cmvn_path_);
  if (origin != nullptr && settings_of(origin->features().options()) == settings_of(features))
    return announce(origin->features().options().cmvn, "the model that is fine-tuned");
  if (features.takes_audio() && is_all_ready(training_set)) {
    fail<UsageError>(
        "--normalize global needs statistics for audio, but the training set has only finished features. Give the "
        "--cmvn-path that they were made with, or --features ready");
  }
  return announce(data::measure_cmvn(training_set, extractor, threads), "the training set");
}

void add_to_identity(const data::FeatureOptions& features, RunIdentity& identity) {
  if (!features.takes_audio()) {
    identity.settings["ready feature width"] = std::to_string(features.feature_width);
    identity.settings["ready feature normalization"] = settings_of(features).at("normalize");
  }
  if (features.uses_cmvn()) {
    const std::string text = features.cmvn.text();
    identity.model["CMVN statistics"] = {Fingerprint::of(XXH3_64bits(text.data(), text.size()))};
  }
}

bool is_all_ready(const data::Corpus& corpus) { return !corpus.empty() && corpus.summary().ready() == corpus.size(); }

data::AugmentOptions without_audio_augmentation(data::AugmentOptions options, const Warn& warn) {
  const bool stretches = options.speed_method == data::SpeedMethod::stretch;
  std::vector<std::string_view> lost;
  if (options.changes_speed() && !stretches) lost.emplace_back("--speed-perturb without --speed-method stretch");
  if (options.changes_gain()) lost.emplace_back("--gain-perturb");
  if (!options.noise_dir.empty()) lost.emplace_back("--noise-dir");
  if (!lost.empty())
    warn(fmt::format("ready features have no audio to alter, so there is no effect from {}", fmt::join(lost, " or ")));
  options.speed_perturb = options.changes_speed() && stretches;
  options.augment = options.gain_perturb = false;
  options.noise_dir.clear();
  return options;
}

}  // namespace ds
