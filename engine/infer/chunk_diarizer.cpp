#include "engine/infer/chunk_diarizer.h"

#include <algorithm>
#include <cmath>

#include "data/diarization/turns.h"
#include "data/features/feature_stream.h"
#include "engine/infer/speaker_tracer.h"

namespace ds {
namespace {

void append(std::vector<float>& all, std::span<const float> more) { all.insert(all.end(), more.begin(), more.end()); }

// Of one sequence's features.
Activity hear(Stream& stream, const Model& model, std::vector<float> features, const ChunkOptions& options) {
  const auto frames = static_cast<int>(std::ssize(features) / model.features().width());
  Context ctx = model.context(stream, Mode::inference);
  const NetworkOutput output = model.forward(ctx, {.frames = {frames}, .features = std::move(features)}, nullptr);
  Activity activity = std::move(speaker_activity(stream, as_diarizer(model.network()), output, options).front());
  if (std::any_of(activity.probabilities.begin(), activity.probabilities.end(), [](float p) { return std::isnan(p); }))
    fail("the model's output is NaN; its training may have diverged");
  return activity;
}

}  // namespace

void diarize_chunks(Stream& stream, const Model& model, const RecordingFrames& recording, const ChunkOptions& options,
                    const std::function<void(const Activity&)>& on_chunk) {
  const DiarizationNetwork& network = as_diarizer(model.network());
  const int64_t width = model.features().width(), delay = network.label_delay();
  SpeakerTracer tracer(network.most_speakers(), model.features().width(), options.trace_frames);
  // A delayed network must also hear the start of the next chunk.
  std::vector<float> ahead = recording.read(options.chunk_size + delay);
  const auto activity_of = [&](int64_t frames) {
    std::vector<float> input = tracer.replay();
    const int64_t replayed = std::ssize(input) / width;
    append(input, ahead);
    Activity heard = hear(stream, model, std::move(input), options);
    heard.frames = static_cast<int32_t>(replayed + frames);
    heard.probabilities.resize(int64_t{heard.frames} * heard.speakers);
    return options.link_speakers ? tracer.link(heard, std::span(ahead).first(frames * width)) : heard;
  };
  for (int64_t first = 0; !ahead.empty(); first += options.chunk_size) {
    const int64_t frames = std::min<int64_t>(std::ssize(ahead) / width, options.chunk_size);
    on_chunk(recording.is_mute(first, frames) ? Activity{.frames = static_cast<int32_t>(frames)} : activity_of(frames));
    ahead.erase(ahead.begin(), ahead.begin() + frames * width);
    append(ahead, recording.read(frames));
  }
}

Diarization diarize_by_chunks(Stream& stream, const Model& model, const data::AudioSource& audio,
                              const ChunkOptions& options, const std::function<void(double)>& on_progress) {
  const data::FeatureOptions& framing = model.features().options();
  const data::Silences silences(audio, framing.sample_rate);
  // Training normalises each chunk by itself, so a network has never heard speech whose mean a long silence has moved.
  data::FeatureStream features(model.features(), audio,
                               options.discount_silence ? silences.long_ones() : std::vector<data::SampleRange>());
  const int64_t step = int64_t{framing.stride_samples()} * framing.subsampling;
  const RecordingFrames recording{.read = [&](int64_t count) { return features.read(count); },
                                  .is_mute =
                                      [&](int64_t first, int64_t count) {
                                        return silences.is_digital({first * step, (first + count) * step});
                                      }};

  std::vector<int32_t> masks;
  diarize_chunks(stream, model, recording, options, [&](const Activity& chunk) {
    const std::vector<int32_t> more = talking(chunk, options.threshold);
    masks.insert(masks.end(), more.begin(), more.end());
    on_progress(static_cast<double>(masks.size()) * model.features().frame_seconds());
  });
  Diarization result;
  for (const data::Turn& turn :
       data::turns_of(median_filter(masks, options.median), model.features().frame_seconds(), ""))
    result.turns.push_back({turn.start, turn.end, std::stoi(turn.speaker)});
  return result;
}

}  // namespace ds
