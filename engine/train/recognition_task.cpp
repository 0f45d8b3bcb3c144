#include "engine/train/recognition_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/augmentation/augmenter.h"
#include "engine/infer/evaluate.h"
#include "engine/infer/recognize.h"
#include "engine/infer/skip_report.h"

namespace ds {
namespace {

data::Fits fits_network(const Network& network) {
  return [&network](int frames, std::span<const int> target) { return network.why_unfit(frames, target); };
}

class RecognitionTask final : public Task {
 public:
  void describe(OptionList& list) override {
    list.group("Labels");
    list.add("labels-path", labels_path_,
             "The alphabet, as a JSON array with \"_\" for the blank; by default it is built from the text");
    augmentation_.describe(list);
    list.group("Decoding, in validation and as the model's defaults");
    decoding_.describe(list);
  }

  void read(const TrainOptions& options, Architecture& architecture, const Model* origin, int threads,
            TrainingObserver& observer) override {
    options_ = &options;
    read_corpora(origin, threads, observer.warner());
    const std::unique_ptr<Model> outline = make_model(architecture);
    decode_options(*outline);  // throws if the network cannot follow them
    data::skip_untrainable(train_, outline->features(), *labels_, fits_network(outline->network()));
    report("training set", train_, observer);
    for (const auto& [name, corpus] : validation_) report(validation_role(name, validation_.size()), corpus, observer);
  }

  std::unique_ptr<Model> make_model(Architecture& architecture) const override {
    return std::make_unique<Model>(architecture, features_, labels_, settings_of(decoding_));
  }

  Settings identity() const override {
    Settings identity = settings_of(augmentation_);
    identity.merge(settings_of(decoding_));
    identity["labels"] = fmt::format("{}", fmt::join(labels_->symbols(), ""));
    return identity;
  }

  const data::Corpus& training_set() const override { return train_; }
  data::ItemSizes sizes(const data::Corpus& corpus) const override {
    return data::sizes_of(corpus, data::FeatureExtractor(features_), *labels_);
  }

  Feed feed(const Model& model, const Warn& warn) const override {
    const auto augmenter = std::make_shared<const data::Augmenter>(augmentation_, model.features(), warn);
    return [this, &model, augmenter](std::span<const int64_t> indices, RandomKey epoch) {
      return data::load_batch({.corpus = train_,
                               .features = model.features(),
                               .labels = &model.labels(),
                               .fits = fits_network(model.network()),
                               .augmenter = augmenter.get(),
                               .key = epoch},
                              indices);
    };
  }

  data::Batch blank_batch(const Model& model, const data::Corpus& corpus,
                          std::span<const int64_t> indices) const override {
    const bool stretched = &corpus == &train_ && augmentation_.changes_speed();
    const double slowest = stretched ? std::min(augmentation_.speed_min, 1.0) : 1.0;
    data::Batch batch{.indices = {indices.begin(), indices.end()}};
    for (const int64_t index : indices) {
      const int frames = model.features().frames(std::llround(static_cast<double>(corpus[index].samples) / slowest));
      batch.frames.push_back(frames);
      batch.features.resize(batch.features.size() + int64_t{frames} * model.features().width());
    }
    spell_references(corpus, model.labels(), batch);
    return batch;
  }

  std::vector<ValidationSet> validation_sets() const override {
    std::vector<ValidationSet> sets;
    sets.reserve(validation_.size());
    for (const auto& [name, corpus] : validation_) sets.push_back({name, &corpus});
    return sets;
  }

  Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                  const std::function<void(const data::Batch&)>& on_batch) const override {
    return evaluate(ranks, model, *set.corpus, {options_->settings.batches, options_->loader, decoding_}, on_batch)
        .scores();
  }

  std::optional<Sample> sample(Stream& stream, const Model& model, RandomKey key) const override {
    Random random(key);
    const bool held_out = !validation_.empty();
    const data::Corpus& corpus = held_out ? validation_[random.below(std::ssize(validation_))].second : train_;
    const int64_t index = random.below(corpus.size());
    const data::Batch batch = data::load_batch({.corpus = corpus, .features = model.features()}, {&index, 1});
    if (batch.indices.empty()) return std::nullopt;
    const Recognition result = recognize(stream, model, batch, decoding_).front();
    Sample sample{.reference = std::string(corpus[index].text), .hypothesis = result.text(), .held_out = held_out};
    if (result.facts.frames > 0) sample.blank_percent = 100.0 * result.facts.blank_frames / result.facts.frames;
    return sample;
  }

 private:
  // Characters that occur only in held-out utterances are labels too, so that --val-fraction leaves the alphabet as it
  // is.
  void read_corpora(const Model* origin, int threads, const Warn& warn) {
    const TrainSettings& settings = options_->settings;
    features_ = settings.features;
    if (!labels_path_.empty()) {
      labels_ = data::Labels::read(labels_path_);
    } else if (origin != nullptr) {
      labels_ = origin->labels();
    }
    train_ = data::Corpus::read(options_->train_manifests, features_.sample_rate, threads, warn);
    if (train_.empty()) {
      SkipReport(options_->strict, warn).add(train_.skipped());
      fail("no row of the training set can be used");
    }
    if (!labels_) labels_ = data::Labels::from_texts(train_.texts());

    for (const std::string& manifest : options_->val_manifests)
      validation_.emplace_back(manifest, data::Corpus::read({manifest}, features_.sample_rate, threads, warn));
    if (validation_.empty() && settings.val_fraction > 0)
      validation_.emplace_back("held out",
                               train_.hold_out(settings.val_fraction, RandomKey(settings.seed) / "hold out"));
  }

  void report(std::string_view role, const data::Corpus& corpus, TrainingObserver& observer) const {
    for (const auto& unknown : data::unknown_characters(corpus, *labels_)) observer.warn(unknown.message());
    report_set(role, corpus, "utterance", options_->strict, observer);
  }

  std::string labels_path_;
  data::AugmentOptions augmentation_;
  DecodeOptions decoding_;

  const TrainOptions* options_ = nullptr;
  data::FeatureOptions features_;
  std::optional<data::Labels> labels_;
  data::Corpus train_;
  std::vector<std::pair<std::string, data::Corpus>> validation_;
};

}  // namespace

std::unique_ptr<Task> make_recognition_task() { return std::make_unique<RecognitionTask>(); }

}  // namespace ds
