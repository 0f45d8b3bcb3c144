#include "engine/infer/diarize.h"

#include "engine/infer/chunk_diarizer.h"
#include "engine/infer/clustering/hearing.h"
#include "engine/infer/enrolment.h"
#include "engine/infer/tracks.h"

namespace ds {
namespace {

void require_options_of_its_kind(const Model& model, const Settings& given) {
  const bool clusters = as_clustering(model.network()) != nullptr;
  const Settings of_eend = settings_of(ChunkOptions());
  for (const auto& option : settings_of(DiarizeOptions())) {
    if (!given.contains(option.first) || of_eend.contains(option.first) != clusters) continue;
    fail<UsageError>("--{} is for {}, and this diarizer is of --arch {}", option.first,
                     clusters ? "EEND" : "a segmenter with an embedder", model.architecture_name());
  }
}

void require_plain_samples(const data::FeatureExtractor& features) {
  if (features.width() != 1 || features.options().sample_rate != ClusteringNetwork::kSampleRate ||
      features.options().normalize != data::Normalization::none) {
    fail<UsageError>(
        "--arch clustering takes only --features waveform, --sample-rate 16000 and --normalize none; audio is "
        "resampled to that");
  }
}

}  // namespace

DiarizeOptions diarize_options(const Model& model, const Settings& given, const Warn& warn) {
  const DiarizationNetwork& network = as_diarizer(model.network());
  require_options_of_its_kind(model, given);
  if (as_clustering(network) != nullptr) require_plain_samples(model.features());
  auto options = overlay<DiarizeOptions>(model.decoding(), given);
  options.chunks.validate();
  options.clusters.validate();
  if (warn && given.contains("attractor-threshold") && !network.counts_speakers())
    warn("--attractor-threshold has no effect, because the model was trained without --use-attractor");
  return options;
}

void enrol_voices(Stream& stream, const Model& model, DiarizeOptions& options) {
  if (options.enrolled) return;
  options.enrolled = std::make_shared<const std::vector<clustering::KnownVoice>>(
      options.voices.empty() ? std::vector<clustering::KnownVoice>()
                             : clustering::enrol_folder(stream, model, options.voices));
}

Diarization find_speakers(Stream& stream, const Model& model, const data::AudioSource& source, DiarizeOptions options,
                          const std::function<void(double)>& on_progress) {
  const data::AudioSource audio = lone_track_of(source, {}).source;
  if (as_clustering(model.network()) == nullptr)
    return diarize_by_chunks(stream, model, audio, options.chunks, on_progress);
  enrol_voices(stream, model, options);
  return clustering::Hearing::of(stream, model, audio, on_progress).decide(options.clusters, *options.enrolled);
}

void try_thresholds(Stream& stream, const Model& model, const data::AudioSource& source, DiarizeOptions options,
                    std::span<const double> thresholds, const std::function<void(const Diarization&)>& on_answer) {
  enrol_voices(stream, model, options);
  const auto hearing = clustering::Hearing::of(stream, model, lone_track_of(source, {}).source, [](double) {});
  for (const double threshold : thresholds) {
    options.clusters.threshold = threshold;
    on_answer(hearing.decide(options.clusters, *options.enrolled));
  }
}

std::vector<data::Turn> named_turns(const Diarization& found, std::string_view id) {
  const std::string prefix = data::as_field(id);
  std::vector<data::Turn> turns;
  turns.reserve(found.turns.size());
  for (const SpeakerTurn& turn : found.turns) {
    const bool is_known = !found.names.empty() && !found.names[turn.speaker].empty();
    turns.push_back(
        {is_known ? found.names[turn.speaker] : fmt::format("{}_{}", prefix, turn.speaker), turn.start, turn.end});
  }
  return turns;
}

std::vector<data::Turn> diarize(Stream& stream, const Model& model, const data::AudioSource& audio,
                                const DiarizeOptions& options, std::string_view id) {
  return named_turns(find_speakers(stream, model, audio, options, [](double) {}),
                     id.empty() ? audio.path().stem().string() : id);
}

}  // namespace ds
