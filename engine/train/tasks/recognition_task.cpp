#include "engine/train/tasks/recognition_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/strings.h"
#include "data/augmentation/augmenter.h"
#include "data/batching/front_end.h"
#include "data/batching/label_counts.h"
#include "data/batching/unknown_report.h"
#include "engine/infer/evaluate.h"
#include "engine/infer/recognize.h"
#include "engine/train/tasks/feature_source.h"
#include "engine/train/tasks/label_source.h"
#include "engine/train/tasks/mixture.h"
#include "engine/train/tasks/split_files.h"

namespace ds {
namespace {

data::Fits fits_network(const Network& network) {
  return [&network](int frames, std::span<const int> target) { return network.why_unfit(frames, target); };
}

uint64_t fingerprint_of_languages(const data::Corpus& corpus) {
  constexpr data::Pass kPass{"hashing languages"};
  return corpus.remembered(kPass, [&] {
    RandomKey hash(0);
    corpus.for_each(kPass.work, [&](int64_t /*index*/, const data::Utterance& row) { hash = hash / row.language; });
    return hash.bits();
  });
}

class RecognitionTask final : public Task {
 public:
  void describe(OptionList& list) override {
    feature_source_.describe(list);
    label_source_.describe(list);
    text_.describe(list);
    mixture_.describe(list);
    augmentation_.describe(list);
    list.group("Memory");
    list.add("feature-cache", cache_mib_, "MiB in which to keep training clips' features between epochs; same results")
        .within(0, 1e9);
    list.group("Decoding, in validation and as the model's defaults");
    decoding_.describe_search(list);
  }

  Settings implied_defaults(const Model* origin) const override {
    return label_source_.implied_defaults(origin, text_);
  }

  Settings fine_tuning_defaults(const Model& origin) const override {
    if (label_source_.takes_those_of(&origin)) return {};
    Settings defaults = {{"epochs", "30"}};  // a new output layer has all to learn
    if (std::ranges::any_of(origin.parameters().all(), &Parameter::follows_labels)) defaults["lr"] = "1e-4";
    return defaults;
  }

  void read(const TrainOptions& options, Architecture& architecture, const Model* origin, int threads,
            TrainingObserver& observer) override {
    options_ = &options;
    text_.validate();
    mixture_.validate(options);
    origin_clip_seconds_ = origin != nullptr ? origin->familiar_clip_seconds() : 0;
    if (cache_mib_ > 0) cache_ = std::make_unique<data::FeatureCache>(cache_mib_ << 20);
    labels_ = label_source_.read(architecture.label_scheme(), origin);
    read_corpora(architecture.label_scheme(), origin, threads, observer);
    const std::unique_ptr<Model> outline = make_model(architecture);
    // This throws if the network cannot follow the options.
    as_recognizer(outline->network()).search(decoding_)->warn_about_unused(options.given, observer.warner());
    data::skip_untrainable(train_, outline->features(), *labels_, fits_network(outline->network()),
                           label_source_.allows_unknown(),
                           RandomKey(0) / outline->architecture_name() / packed(outline->architecture_settings()));
    if (features_.uses_cmvn() && !train_.empty())
      features_.cmvn = feature_source_.statistics(features_, train_, origin, threads, observer);
    labels_->set_counts(data::count_labels(train_, *labels_));
    fit_augmentation(observer.warner());
    report("training set", train_, observer);
    mixture_.report(options.train_manifests, train_, observer);
    settle_language(*outline, observer);
    for (const auto& [name, corpus] : validation_) report(validation_role(name, validation_.size()), corpus, observer);
    augmenter_.emplace(augmentation_, training_features(*make_model(architecture)), observer.warner());
    scoring_ = settings_of(scoring_rules(*outline));
    report_shared_audio(*this, "utterance", observer);
    const auto measure_of = [&](const data::Corpus& corpus) {
      return data::measure_of(corpus, outline->features(), *labels_, options.settings.batches);
    };
    plan_sets(options.settings, measure_of, mixture_.weights());
  }

  std::unique_ptr<Model> make_model(Architecture& architecture) const override {
    auto model = std::make_unique<Model>(architecture, features_, labels_, decoding_.search_settings(),
                                         options_->settings.adapters);
    const int64_t longest = train_.summary().longest;
    model->set_longest_clip_seconds(
        std::max(static_cast<double>(longest) / train_.sample_rate(), origin_clip_seconds_));
    Settings chosen = options_->given;
    chosen.insert(options_->scoring.begin(), options_->scoring.end());
    model->set_scoring(scoring_options(*model, chosen));
    return model;
  }

  RunIdentity identity() const override {
    RunIdentity identity{.settings = settings_of(augmentation_), .scoring = scoring_};
    identity.settings.merge(decoding_.search_settings());
    identity.settings.merge(settings_of(text_));
    identity.settings["allow-unk"] = fmt::format("{}", label_source_.allows_unknown());
    identity.data["noise audio"] = {Fingerprint::of(augmenter_->noise_fingerprint())};
    mixture_.add_to(identity);
    if (!language_.empty()) identity.data["languages"] = {Fingerprint::of(fingerprint_of_languages(train_))};
    add_to_identity(features_, identity);
    add_to_identity(*labels_, identity);
    return identity;
  }

  const data::Corpus& training_set() const override { return train_; }

  std::string language_of_rows() const override { return language_; }

  Feed feed(const Model& model) const override {
    return [this, &model, features = training_features(model)](std::span<const int64_t> indices, RandomKey epoch) {
      return data::load_batch({.corpus = train_,
                               .features = features,
                               .labels = &model.labels(),
                               .fits = fits_network(model.network()),
                               .augmenter = &*augmenter_,
                               .key = epoch,
                               .cache = cache_.get()},
                              indices);
    };
  }

  int64_t cache_growth(const Model& model) const override {
    const int64_t blocks = planner(train_).most_block_bytes();
    if (!cache_) return blocks;
    int64_t values = 0;
    for (const data::Utterance& utterance : train_) {
      if (values > cache_mib_ << 20) break;  // it is full by then
      values += !utterance.is_ready() && augmenter_->changes_samples()
                    ? utterance.samples
                    : int64_t{data::frames_of(utterance, model.features())} * model.features().width();
    }
    return blocks + cache_->growth(values * int64_t{sizeof(float)});
  }

  data::Batch blank_batch(const Model& model, const data::Corpus& corpus,
                          std::span<const int64_t> indices) const override {
    const bool stretched = &corpus == &train_ && augmentation_.changes_speed();
    const double slowest = stretched ? std::min(augmentation_.speed_min, 1.0) : 1.0;
    data::Batch batch{.indices = {indices.begin(), indices.end()}};
    for (const int64_t index : indices) {
      data::Utterance slowed = corpus[index];
      slowed.samples = std::llround(static_cast<double>(slowed.samples) / slowest);
      slowed.frames = static_cast<int32_t>(std::lround(slowed.frames / slowest));
      const int frames = std::max(data::frames_of(slowed, model.features()), 1);
      batch.frames.push_back(frames);
      batch.features.resize(batch.features.size() + int64_t{frames} * model.features().width());
    }
    spell_references(corpus, model.labels(), text_, batch);
    return batch;
  }

  std::vector<ValidationSet> validation_sets() const override {
    std::vector<ValidationSet> sets;
    sets.reserve(validation_.size());
    for (const auto& [name, corpus] : validation_) sets.push_back({name, &corpus});
    return sets;
  }

  void write_split(const std::filesystem::path& folder) const override {
    if (!options_->val_manifests.empty() || validation_.empty()) return;
    write_held_out_ids(folder, validation_.front().second);
    // Every start would otherwise write gigabytes that nobody asked for.
    constexpr int64_t kMostRowsUnasked = 1'000'000;
    if (train_.size() <= kMostRowsUnasked || options_->given.contains("val-fraction"))
      write_training_text(folder, train_);
  }

  void rehearse_validation(Stream& stream, const Model& model, const data::Batch& batch) const override {
    DecodeOptions longest = decoding_;
    longest.runs_to_limit = true;
    const Targets targets = targets_of(batch);
    recognize(stream, model, batch, longest, &targets);
  }

  Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                  const std::function<void(const data::Batch&)>& on_batch) const override {
    const EvaluationOptions options{.batches = options_->settings.batches,
                                    .loader = options_->loader,
                                    .decoding = decoding_,
                                    .planner = &planner(*set.corpus)};
    return evaluate(ranks, model, *set.corpus, options, on_batch).scores();
  }

  std::optional<Sample> sample(Stream& stream, const Model& model, RandomKey key) const override {
    Random random(key);
    const bool held_out = !validation_.empty();
    const data::Corpus& corpus = held_out ? validation_[random.below(std::ssize(validation_))].second : train_;
    const int64_t index = random.below(corpus.size());
    const data::Batch batch = data::load_batch({.corpus = corpus, .features = model.features()}, {&index, 1});
    if (batch.indices.empty()) return std::nullopt;
    const Recognition result = recognize(stream, model, batch, decoding_).front();
    const data::TextRules rules = scoring_rules(model);
    Sample sample{
        .reference = rules.apply(corpus[index].text), .hypothesis = rules.apply(result.text()), .held_out = held_out};
    if (result.facts.frames > 0) sample.blank_percent = 100.0 * result.facts.blank_frames / result.facts.frames;
    return sample;
  }

 private:
  // Characters that occur only in held-out utterances are labels too, so that --val-fraction leaves the alphabet as it
  // is.
  void read_corpora(LabelScheme scheme, const Model* origin, int threads, TrainingObserver& observer) {
    const TrainSettings& settings = options_->settings;
    const Warn warn = observer.warner();
    const auto read = [&](const std::vector<std::string>& manifests, const data::FeatureOptions& features) {
      data::CorpusOptions how = data::corpus_options(features, threads, &options_->pipes);
      how.hashes_contents = true;
      how.progress = std::bind_front(&TrainingObserver::on_progress, &observer);
      return data::Corpus::read(manifests, how, warn);
    };
    train_ = read(options_->train_manifests, settings.features);
    mixture_.set_languages(train_);
    if (train_.empty()) report("training set", train_, observer);
    features_ = feature_source_.choose(settings.features, train_, origin, observer);
    const data::FeatureExtractor features(features_);
    data::skip_unreadable(train_, features);
    train_.apply(text_);
    if (text_ != data::TextRules()) observer.note("text: " + text_.summary());
    options_->skips.check_empty_texts("the training set", train_, warn);
    if (!options_->skips.allows_empty_text && train_.summary().untranscribed.count == train_.size())
      fail("every transcript is empty, so the model would only learn to say nothing");
    labels_ = label_source_.complete(std::move(labels_), scheme, train_, observer);
    labels_->set_text_rules(text_);
    label_source_.require_spelt(train_, *labels_, options_->skips, warn);
    warn_about_style(train_, *labels_, warn);

    for (const std::string& manifest : options_->val_manifests) {
      data::Corpus corpus = read({manifest}, features_);
      data::skip_unreadable(corpus, features);
      mixture_.set_language(corpus, validation_.size());
      corpus.apply(text_);
      data::report_unknown_characters(corpus, *labels_, "", warn);
      options_->skips.check_empty_texts(manifest, corpus, warn);
      validation_.emplace_back(manifest, std::move(corpus));
    }
    constexpr int64_t kLeastRowsToHoldOut = 20;
    if (const auto how = plan_hold_out(*options_, train_, train_.size(), kLeastRowsToHoldOut)) {
      if (data::Corpus held = train_.hold_out(*how); !held.empty())
        validation_.emplace_back("held out", std::move(held));
    }
  }

  void fit_augmentation(const Warn& warn) {
    const auto ready = train_.summary().ready_widths;
    if (is_all_ready(train_)) {
      augmentation_ = without_audio_augmentation(augmentation_, warn);
    } else if (!ready.empty() && settings_of(augmentation_) != settings_of(data::AugmentOptions())) {
      warn(fmt::format("ready features among audio are not augmented, such as {}",
                       train_[ready.begin()->second.first].where()));
    }
  }

  // Finished matrices pass a front end by. A plain one in its place lets them be masked and stretched.
  data::FeatureExtractor training_features(const Model& model) const {
    if (!is_all_ready(train_) || !features_.takes_audio()) return model.features();
    return data::FeatureExtractor({.front_end = &data::kReadyFeatures,
                                   .sample_rate = features_.sample_rate,
                                   .normalize = data::Normalization::none,
                                   .feature_width = model.features().width()});
  }

  void report(std::string_view role, const data::Corpus& corpus, TrainingObserver& observer) const {
    report_set(role, corpus, "utterance", options_->skips, observer);
  }

  void settle_language(const Model& outline, TrainingObserver& observer) {
    if (!as_recognizer(outline.network()).is_told_language())
      return mixture_.warn_if_languages_are_given(observer.warner());
    const auto given = options_->given.find("language");
    const bool has_fallback = given != options_->given.end() && given->second != "auto";
    language_ = mixture_.settle_language(train_, labels_->languages(), has_fallback, observer);
  }

  FeatureSource feature_source_;
  LabelSource label_source_;
  Mixture mixture_;
  data::TextRules text_;
  data::AugmentOptions augmentation_;
  DecodeOptions decoding_;
  int64_t cache_mib_ = 0;

  const TrainOptions* options_ = nullptr;
  data::FeatureOptions features_;
  std::optional<data::Labels> labels_;
  double origin_clip_seconds_ = 0;
  std::string language_;
  Settings scoring_;
  data::Corpus train_;
  std::optional<data::Augmenter> augmenter_;
  std::unique_ptr<data::FeatureCache> cache_;
  std::vector<std::pair<std::string, data::Corpus>> validation_;
};

}  // namespace

std::unique_ptr<Task> make_recognition_task() { return std::make_unique<RecognitionTask>(); }

}  // namespace ds
