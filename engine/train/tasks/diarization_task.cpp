#include "engine/train/tasks/diarization_task.h"

#include <algorithm>
#include <cmath>

#include "common/strings.h"
#include "data/simulation/mixed_chunks.h"
#include "engine/infer/skip_report.h"
#include "engine/model/diarization_network.h"
#include "engine/train/tasks/chunk_scoring.h"

namespace ds {
namespace {

constexpr const char* kSimulatePrefix = "simulate-";
constexpr const char* kHeldOut = "held out";

class DiarizationTask final : public Task {
 public:
  void describe(OptionList& list) override {
    list_ = &list;
    list.at("allow-empty-text").only_with("a recogniser", [] { return false; });
    list.group("Conversations");
    list.add("num-frames", chunk_frames_, "Output frames in a chunk, which is what a batch is made of")
        .within(1, 100000);
    list.add("simulate", simulates_, "Mix new conversations in each epoch from a --train-manifest of single speakers");
    simulation_.describe(list, kSimulatePrefix);
    for (Option& option : list) {
      // --no-simulate sets a recipe's whole section aside, and read() says that once.
      if (option.name().starts_with(kSimulatePrefix))
        option.only_with("--simulate", [this] { return simulates_ || given("simulate"); });
    }
    list.group("Diarizing, in validation and as the model's defaults; --chunk-size 0 stands for --num-frames");
    decoding_.describe(list);
    list.at("chunk-size").within(0, 100000);
  }

  // Training on short chunks must not shorten those that a model hears, so it keeps the longer.
  Settings implied_defaults(const Model* origin) const override {
    const int inherited = origin != nullptr ? overlay<DiarizeOptions>(origin->decoding(), {}).chunk_size : 0;
    const bool keeps_inherited = inherited > chunk_frames_ || (inherited > 0 && !given("num-frames"));
    return {{"chunk-size", std::to_string(keeps_inherited ? inherited : chunk_frames_)}};
  }

  void read(const TrainOptions& options, Architecture& architecture, const Model* /*origin*/, int threads,
            TrainingObserver& observer) override {
    options_ = &options;
    threads_ = threads;
    if (decoding_.chunk_size == 0) decoding_.chunk_size = chunk_frames_;
    decoding_.validate();
    if (!options.settings.features.takes_audio() || options.settings.features.uses_cmvn())
      fail<UsageError>("a diarizer can have neither --features ready nor --normalize global or causal");
    const std::unique_ptr<Model> outline = make_model(architecture);
    const DiarizationNetwork& network = as_diarizer(outline->network());
    features_ = outline->features();
    most_speakers_ = network.most_speakers();
    least_frames_ = network.label_delay() + 1;
    if (chunk_frames_ < least_frames_)
      fail<UsageError>("--num-frames {} must be above the label delay of {}", chunk_frames_, network.label_delay());
    if (given("attractor-threshold") && !network.counts_speakers())
      observer.warn("--attractor-threshold has no effect here: it applies only with --use-attractor");
    if (!simulates_ && given("simulate") && settings_of(simulation_) != settings_of(data::SimulateOptions()))
      observer.note("with --no-simulate, the settings for mixing are not used");

    if (simulates_) {
      read_voices(observer);
    } else {
      read_training_conversations(observer);
    }
    for (const std::string& manifest : options.val_manifests) read_validation_conversations(manifest, observer);
    report_set("training set", train_->items(), simulates_ ? "new mixture" : "chunk", options.skips, observer);
    for (const auto& [name, chunks] : validation_)
      report_set(validation_role(name, validation_.size()), chunks->items(), "chunk", options.skips, observer);
    report_shared_audio(*this, "chunk", observer);
    plan_sets(options.settings, [this](const data::Corpus& corpus) {
      return data::Measure{std::bind_front(&data::Chunks::sizes, &chunks_of(corpus))};
    });
  }

  std::unique_ptr<Model> make_model(Architecture& architecture) const override {
    return std::make_unique<Model>(architecture, options_->settings.features, std::nullopt, settings_of(decoding_));
  }

  RunIdentity identity() const override {
    RunIdentity identity{.settings = settings_of(decoding_)};
    identity.settings["num-frames"] = std::to_string(chunk_frames_);
    Settings simulation = simulates_ ? settings_of(simulation_) : Settings();
    simulation.erase("cache-mib");
    for (const auto& [name, value] : simulation) identity.settings[kSimulatePrefix + name] = value;
    identity.data["turns"] = {Fingerprint::of(turns_hash_.bits())};
    identity.data["voices"] = voices_;
    identity.data["noises and rooms"] = sounds_;
    identity.data["mixed audio"] = {Fingerprint::of(mixed_audio_.bits())};
    return identity;
  }

  const data::Corpus& training_set() const override { return train_->items(); }

  Feed feed(const Model& /*model*/) const override {
    return [this](std::span<const int64_t> indices, RandomKey epoch) { return train_->load(indices, epoch); };
  }

  int64_t cache_growth(const Model& /*model*/) const override { return mixed_from_ ? mixed_from_->cache_growth() : 0; }

  data::Batch blank_batch(const Model& /*model*/, const data::Corpus& corpus,
                          std::span<const int64_t> indices) const override {
    return chunks_of(corpus).blank(indices, most_speakers_);
  }

  std::vector<ValidationSet> validation_sets() const override {
    std::vector<ValidationSet> sets;
    sets.reserve(validation_.size());
    for (const auto& [name, chunks] : validation_) sets.push_back({name, &chunks->items()});
    return sets;
  }

  void rehearse_validation(Stream& stream, const Model& model, const data::Batch& batch) const override {
    Context ctx = model.context(stream, Mode::inference);
    model.forward(ctx, batch, nullptr);
  }

  Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                  const std::function<void(const data::Batch&)>& on_batch) const override {
    return score_chunks(ranks, model, chunks_of(*set.corpus), *options_, decoding_, on_batch);
  }

  std::optional<Sample> sample(Stream& stream, const Model& model, RandomKey key) const override {
    Random random(key);
    const bool held_out = !validation_.empty();
    const data::Chunks& chunks = held_out ? *validation_[random.below(std::ssize(validation_))].second : *train_;
    const auto timelines = timelines_of(stream, model, chunks, random.below(chunks.items().size()), decoding_);
    if (!timelines) return std::nullopt;
    return Sample{.held_out = held_out, .timelines = timelines};
  }

 private:
  using ChunksPtr = std::unique_ptr<const data::Chunks>;

  const data::Chunks& chunks_of(const data::Corpus& items) const {
    for (const auto& set : validation_) {
      if (&set.second->items() == &items) return *set.second;
    }
    return *train_;
  }

  bool given(const std::string& option) const { return list_->at(option).given(); }
  int sample_rate() const { return options_->settings.features.sample_rate; }

  ChunksPtr cut(const data::Conversations& conversations) {
    turns_hash_ = turns_hash_ / conversations.fingerprint();
    return std::make_unique<data::RecordedChunks>(conversations, *features_, chunk_frames_, least_frames_);
  }

  data::Conversations read_conversations(const std::vector<std::string>& manifests, TrainingObserver& observer) const {
    auto all =
        data::Conversations::read(manifests, sample_rate(), threads_, observer.warner(), nullptr, &options_->pipes);
    all.hash_contents(threads_, &options_->pipes);
    all.check_uem(options_->skips.strict, "all of it is used", observer.warner());
    return all;
  }

  // A recording makes many chunks, so among those a lost one would count for too little.
  void require_few_lost(const std::string& role, const data::Corpus& recordings, TrainingObserver& observer) const {
    if (options_->skips.is_passed_by(std::ssize(recordings.skipped()), recordings.rows()))
      SkipReport(options_->skips, role, recordings, observer.warner()).add(recordings.skipped());
  }

  void read_training_conversations(TrainingObserver& observer) {
    constexpr int64_t kLeastRecordingsToHoldOut = 5;
    data::Conversations all = read_conversations(options_->train_manifests, observer);
    all.skip_with_more_speakers_than(most_speakers_);
    require_few_lost("the training set", all.recordings(), observer);
    if (const auto how = plan_hold_out(*options_, all.recordings(), all.recordings().size(), kLeastRecordingsToHoldOut);
        how && !all.recordings().empty()) {
      if (const data::Conversations held = all.hold_out(*how); !held.recordings().empty())
        validation_.emplace_back(kHeldOut, cut(held));
    }
    train_ = cut(all);
  }

  void read_validation_conversations(const std::string& manifest, TrainingObserver& observer) {
    const data::Conversations all = read_conversations({manifest}, observer);
    require_few_lost(manifest, all.recordings(), observer);
    for (const data::Utterance& recording : all.recordings()) {
      if (const std::string excess = all.excess_speakers(recording, most_speakers_); !excess.empty())
        observer.warn(fmt::format("{}: {}; validation counts them all", recording.where(), excess));
    }
    validation_.emplace_back(manifest, cut(all));
  }

  void read_voices(TrainingObserver& observer) {
    constexpr int64_t kMostHeldOutMixtures = 500;
    simulation_.seconds = chunk_frames_ * features_->frame_seconds();
    simulation_.validate(kSimulatePrefix);
    if (simulation_.most_speakers() > most_speakers_) {
      fail<UsageError>("--simulate-speakers goes up to {}, but the model has {}", simulation_.most_speakers(),
                       counted(most_speakers_, "speaker"));
    }
    const Warn warn = observer.warner();
    data::Corpus utterances =
        data::read_single_voices(options_->train_manifests, sample_rate(), threads_,
                                 "To train on conversations as they are, give --no-simulate.", warn, &options_->pipes);
    utterances.hash_contents(threads_, &options_->pipes);
    data::Voices voices(std::move(utterances), simulation_.cache_mib << 20, warn);
    mixed_from_ = voices;
    report_set(fmt::format("voices of {}", counted(std::ssize(voices.speakers()), "speaker")), voices.corpus(),
               "utterance", options_->skips, observer);
    voices_ = {Fingerprint::of(voices.fingerprint(), std::ssize(voices.speakers()))};

    const auto mixer = std::make_shared<const data::Mixer>(simulation_, warn);
    sounds_ = {Fingerprint::of(mixer->fingerprint())};
    mixed_audio_ = RandomKey(voices.corpus().content_fingerprint()) / mixer->content_fingerprint();
    const auto mixtures = [&](const data::Voices& part, int64_t count, std::optional<RandomKey> fixed) {
      return std::make_unique<data::MixedChunks>(
          mixer, part, *features_,
          data::MixedChunks::Options{
              .count = count, .frames = chunk_frames_, .fixed = fixed, .skips = options_->skips});
    };
    const auto how = plan_hold_out(*options_, voices.corpus(), std::ssize(voices.speakers()),
                                   int64_t{4} * simulation_.most_speakers());
    const auto others = how ? std::optional(voices.hold_out(*how, simulation_.most_speakers())) : std::nullopt;
    if (others && !others->speakers().empty()) {
      const auto count = static_cast<int64_t>(std::ceil(how->fraction * static_cast<double>(simulation_.count)));
      observer.note(fmt::format("held out for validation: {}", counted(std::ssize(others->speakers()), "speaker")));
      validation_.emplace_back(kHeldOut,
                               mixtures(*others, std::min(count, kMostHeldOutMixtures), how->key / "mixtures"));
    }
    train_ = mixtures(voices, simulation_.count, std::nullopt);
  }

  int chunk_frames_ = 500;
  bool simulates_ = false;
  data::SimulateOptions simulation_;
  DiarizeOptions decoding_{.chunk_size = 0};

  OptionList* list_ = nullptr;
  const TrainOptions* options_ = nullptr;
  int threads_ = 1, most_speakers_ = 0, least_frames_ = 1;
  std::optional<data::FeatureExtractor> features_;
  RandomKey turns_hash_{0}, mixed_audio_{0};
  std::vector<Fingerprint> voices_, sounds_;  // of a simulation
  std::optional<data::Voices> mixed_from_;
  ChunksPtr train_;
  std::vector<std::pair<std::string, ChunksPtr>> validation_;
};

}  // namespace

std::unique_ptr<Task> make_diarization_task() { return std::make_unique<DiarizationTask>(); }

}  // namespace ds
