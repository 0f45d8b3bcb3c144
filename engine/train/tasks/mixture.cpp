#include "engine/train/tasks/mixture.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "common/strings.h"
#include "data/batching/windows.h"

namespace ds {
namespace {

constexpr size_t kMostListed = 20;
constexpr const char* kFallback = "that of --language";

// "0.7,0.3" is as good as two words.
std::vector<std::string> one_for_each(const std::vector<std::string>& words, std::string_view option,
                                      size_t manifests) {
  std::vector<std::string> values;
  for (const std::string& word : words) {
    for (const std::string_view value : split(word, ',')) values.emplace_back(trim(value));
  }
  if (values.empty() || values.size() == manifests) return values;
  fail<UsageError>(
      "--{} has {}, but needs one for each of the {}. To make many shards one manifest, quote their pattern.", option,
      counted(std::ssize(values), "value"), counted(static_cast<int64_t>(manifests), "manifest"));
}

// "-" leaves a manifest's rows their own.
std::string language_or_none(const std::string& word) { return word == "-" ? "" : word; }

}  // namespace

void Mixture::describe(OptionList& list) {
  list.group("Mixtures");
  list.add("train-weights", weight_words_,
           "For each --train-manifest, its share of the utterances in training; smaller ones are repeated to reach it");
  list.add("train-languages", train_languages_,
           "For each --train-manifest, its language, or - for those that its rows give");
  list.add("val-languages", val_languages_, "The same for each --val-manifest");
}

void Mixture::validate(const TrainOptions& options) {
  weights_.clear();
  for (const std::string& word : one_for_each(weight_words_, "train-weights", options.train_manifests.size())) {
    double& weight = weights_.emplace_back();
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), weight);
    if (error != std::errc() || end != word.data() + word.size() || !std::isnormal(weight) || weight < 0)
      fail<UsageError>("--train-weights has \"{:.40}\", but each must be a number above 0", word);
  }
  train_languages_ = one_for_each(train_languages_, "train-languages", options.train_manifests.size());
  val_languages_ = one_for_each(val_languages_, "val-languages", options.val_manifests.size());
}

void Mixture::set_languages(data::Corpus& training_set) const {
  std::vector<std::string> languages(train_languages_.size());
  std::ranges::transform(train_languages_, languages.begin(), language_or_none);
  if (!languages.empty()) training_set.set_languages(std::move(languages));
}

void Mixture::set_language(data::Corpus& validation_set, size_t manifest) const {
  if (!val_languages_.empty()) validation_set.set_languages({language_or_none(val_languages_[manifest])});
}

std::string Mixture::settle_language(const data::Corpus& training_set, const data::LanguageLabels& known,
                                     bool has_fallback, TrainingObserver& observer) const {
  for (const auto& words : {train_languages_, val_languages_}) {
    for (const std::string& word : words) {
      if (word != "-" && !known.find(word))
        fail<UsageError>("the language \"{:.40}\" is not one that this model knows: {}", word, known.codes());
    }
  }
  const auto languages = training_set.summary().languages;
  if (languages.size() == 1 && languages.contains("")) return "";
  std::map<std::string, int64_t> rows_in;
  for (const auto& [language, rows] : languages) {
    const std::optional<int> label = known.find(language);
    rows_in[label ? known.code_of(*label) : kFallback] += rows.count;
    if (label || has_fallback) continue;
    const std::string lack = language.empty()
                                 ? "no language, while others do"
                                 : fmt::format("the language \"{:.40}\", which this model lacks", language);
    fail<UsageError>(
        "{} and {} more name {}. Give --train-languages, or the --language that such rows are to count as.",
        training_set[rows.first].where(), rows.count - 1, lack);
  }
  std::vector<std::string> shares;
  shares.reserve(rows_in.size());
  for (const auto& [code, rows] : rows_in) shares.push_back(fmt::format("{} in {}", counted(rows, "row"), code));
  observer.note(fmt::format("languages: {}", fmt::join(shares, ", ")));
  if (has_fallback && !rows_in.contains(kFallback))
    observer.warn("every row has a language of its own, so --language is only the one that the model will expect");
  return rows_in.size() == 1 ? rows_in.begin()->first : "auto";
}

void Mixture::warn_if_languages_are_given(const Warn& warn) const {
  if (train_languages_.empty() && val_languages_.empty()) return;
  warn("--train-languages and --val-languages have no effect here: only a multilingual Whisper is told the language");
}

void Mixture::report(const std::vector<std::string>& manifests, const data::Corpus& training_set,
                     TrainingObserver& observer) const {
  if (manifests.size() < 2 || (manifests.size() > kMostListed && weights_.empty())) return;
  data::CorpusSummary summary = training_set.summary();
  const std::vector<double> uses = weights_.empty() ? weights_ : data::uses_for_weights(summary, weights_);
  for (int32_t i = 0; i < std::ssize(manifests); ++i) {
    const data::CorpusSummary::Set& set = summary.sets[i];
    if (!uses.empty() && set.utterances == 0) fail("{} has a weight, but no row to train on", manifests[i]);
    observer.note(fmt::format("  {}: {}, {}{}", manifests[i], counted(set.utterances, "utterance"),
                              spoken_duration(static_cast<double>(set.samples) / training_set.sample_rate()),
                              uses.empty() ? "" : fmt::format("; uses of each in an epoch: {:.3g}", uses[i])));
  }
}

void Mixture::add_to(RunIdentity& identity) const {
  identity.settings["train-weights"] = fmt::format("{}", fmt::join(weights_, "\n"));
  identity.settings["train-languages"] = fmt::format("{}", fmt::join(train_languages_, "\n"));
  identity.settings["val-languages"] = fmt::format("{}", fmt::join(val_languages_, "\n"));
}

}  // namespace ds
