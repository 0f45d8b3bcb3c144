#include "engine/train/tasks/conversation_task.h"

#include <algorithm>
#include <cmath>

#include "common/strings.h"
#include "data/simulation/mixed_chunks.h"
#include "engine/model/diarization_network.h"

namespace ds {
namespace {

constexpr const char* kSimulatePrefix = "simulate-";

class EendTask final : public ConversationTask {
 public:
  void describe(OptionList& list) override {
    ConversationTask::describe(list);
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
    const int inherited = origin != nullptr ? overlay<ChunkOptions>(origin->decoding(), {}).chunk_size : 0;
    const bool keeps_inherited = inherited > chunk_frames_ || (inherited > 0 && !given("num-frames"));
    return {{"chunk-size", std::to_string(keeps_inherited ? inherited : chunk_frames_)}};
  }

  void read(const TrainOptions& options, Architecture& architecture, const Model* /*origin*/, int threads,
            TrainingObserver& observer) override {
    if (decoding_.chunk_size == 0) decoding_.chunk_size = chunk_frames_;
    decoding_.validate();
    if (!options.settings.features.takes_audio() || options.settings.features.uses_cmvn())
      fail<UsageError>("a diarizer can have neither --features ready nor --normalize global or causal");
    const std::unique_ptr<Model> outline = begin_reading(options, architecture, threads);
    const DiarizationNetwork& network = as_diarizer(outline->network());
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
    finish_reading(simulates_ ? "new mixture" : "chunk", observer);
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
    identity.data["turns"] = {turns_fingerprint()};
    identity.data["voices"] = voices_;
    identity.data["noises and rooms"] = sounds_;
    identity.data["mixed audio"] = {Fingerprint::of(mixed_audio_.bits())};
    return identity;
  }

  int64_t cache_growth(const Model& /*model*/) const override { return mixed_from_ ? mixed_from_->cache_growth() : 0; }

 private:
  ChunksPtr cut(const data::Conversations& conversations) const override {
    return std::make_unique<data::RecordedChunks>(conversations, *features_, chunk_frames_, least_frames_);
  }
  ChunkOptions chunk_decoding() const override { return decoding_; }
  int most_speakers_in_recording() const override { return most_speakers_; }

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
  ChunkOptions decoding_{.chunk_size = 0};

  int least_frames_ = 1;
  RandomKey mixed_audio_{0};
  std::vector<Fingerprint> voices_, sounds_;  // of a simulation
  std::optional<data::Voices> mixed_from_;
};

}  // namespace

std::unique_ptr<Task> make_eend_task() { return std::make_unique<EendTask>(); }

}  // namespace ds
