#include "engine/infer/diarize.h"

#include <algorithm>
#include <cmath>

#include "data/features/feature_stream.h"
#include "engine/infer/speaker_tracer.h"

namespace ds {
namespace {

void append(std::vector<float>& all, std::span<const float> more) { all.insert(all.end(), more.begin(), more.end()); }

// Of one sequence's features.
Activity hear(Stream& stream, const Model& model, std::vector<float> features, const DiarizeOptions& options) {
  const auto frames = static_cast<int>(std::ssize(features) / model.features().width());
  Context ctx(stream, Mode::inference);
  const NetworkOutput output = model.forward(ctx, {.frames = {frames}, .features = std::move(features)}, nullptr);
  Activity activity = std::move(speaker_activity(stream, as_diarizer(model.network()), output, options).front());
  if (std::any_of(activity.probabilities.begin(), activity.probabilities.end(), [](float p) { return std::isnan(p); }))
    fail("the model's output is NaN; its training may have diverged");
  return activity;
}

std::vector<int32_t> masks_of(Stream& stream, const Model& model, const ReadFeatures& read,
                              const DiarizeOptions& options) {
  std::vector<int32_t> masks;
  diarize_chunks(stream, model, read, options, [&](const Activity& chunk) {
    const std::vector<int32_t> more = talking(chunk, options.threshold);
    masks.insert(masks.end(), more.begin(), more.end());
  });
  return median_filter(masks, options.median);
}

}  // namespace

DiarizeOptions diarize_options(const Model& model, const Settings& given, const Warn& warn) {
  const DiarizationNetwork& network = as_diarizer(model.network());
  const auto options = overlay<DiarizeOptions>(model.decoding(), given);
  options.validate();
  if (warn && given.contains("attractor-threshold") && !network.counts_speakers())
    warn("--attractor-threshold has no effect, because the model was trained without --use-attractor");
  return options;
}

void diarize_chunks(Stream& stream, const Model& model, const ReadFeatures& read, const DiarizeOptions& options,
                    const std::function<void(const Activity&)>& on_chunk) {
  const DiarizationNetwork& network = as_diarizer(model.network());
  const int64_t width = model.features().width(), delay = network.label_delay();
  SpeakerTracer tracer(network.most_speakers(), model.features().width(), options.trace_frames);
  // A delayed network must also hear the start of the next chunk.
  std::vector<float> ahead = read(options.chunk_size + delay);
  while (!ahead.empty()) {
    const int64_t frames = std::min<int64_t>(std::ssize(ahead) / width, options.chunk_size);
    const std::span<const float> chunk = std::span(ahead).first(frames * width);
    std::vector<float> input = tracer.replay();
    const int64_t replayed = std::ssize(input) / width;
    append(input, ahead);

    Activity heard = hear(stream, model, std::move(input), options);
    heard.frames = static_cast<int32_t>(replayed + frames);
    heard.probabilities.resize(int64_t{heard.frames} * heard.speakers);
    on_chunk(options.link_speakers ? tracer.link(heard, chunk) : heard);

    ahead.erase(ahead.begin(), ahead.begin() + frames * width);
    append(ahead, read(frames));
  }
}

std::vector<data::Turn> diarize(Stream& stream, const Model& model, const std::filesystem::path& audio,
                                const DiarizeOptions& options) {
  data::FeatureStream features(model.features(), audio);
  const std::vector<int32_t> masks = masks_of(
      stream, model, [&](int64_t count) { return features.read(count); }, options);
  return data::turns_of(masks, model.features().frame_seconds(), data::as_field(audio.stem().string()) + '_');
}

std::vector<int32_t> diarize_features(Stream& stream, const Model& model, std::span<const float> features,
                                      const DiarizeOptions& options) {
  const auto read = [&](int64_t count) {
    const auto next = features.first(std::min<size_t>(count * model.features().width(), features.size()));
    features = features.subspan(next.size());
    return std::vector(next.begin(), next.end());
  };
  return masks_of(stream, model, read, options);
}

}  // namespace ds
