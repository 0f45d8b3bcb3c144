#include "data/diarization/chunks.h"

#include <algorithm>
#include <cmath>

#include "data/audio/audio_file.h"

namespace ds::data {

std::vector<int32_t> masks_of(std::span<const Turn> turns, const FeatureOptions& features, int64_t first, int count) {
  const std::vector<std::string> speakers = speakers_of(turns);
  if (std::ssize(speakers) > kMostMaskSpeakers)
    fail("{} speakers talk in it, and the limit is {}", speakers.size(), kMostMaskSpeakers);
  const auto frame_from = [&](double seconds) {
    const int64_t stride = std::llrint(seconds * features.sample_rate / features.stride_samples());
    return std::clamp<int64_t>((stride + features.subsampling - 1) / features.subsampling - first, 0, count);
  };
  std::vector<int32_t> masks(count);
  for (const Turn& turn : turns) {
    const auto bit = std::lower_bound(speakers.begin(), speakers.end(), turn.speaker) - speakers.begin();
    for (int64_t frame = frame_from(turn.start), end = frame_from(turn.end); frame < end; ++frame)
      masks[frame] |= 1 << bit;
  }
  return masks;
}

ItemSizes Chunks::sizes(std::span<const int64_t> indices) const {
  ItemSizes sizes{.feature_width = features_.width(), .classes = 1};
  for (const int64_t index : indices) {
    const int64_t samples = items_[index].samples;
    sizes.seconds.push_back(static_cast<double>(samples) / items_.sample_rate());
    sizes.frames.push_back(features_.frames(samples));
    sizes.labels.push_back(label_frames(samples));
  }
  return sizes;
}

Batch Chunks::load(std::span<const int64_t> indices, RandomKey epoch) const {
  int64_t frames = 0;
  for (const int64_t index : indices) frames += features_.frames(items_[index].samples);
  Batch batch;
  batch.features.reserve(frames * features_.width());
  for (const int64_t index : indices) {
    try {
      const Chunk chunk = read(items_[index], epoch);
      const std::vector<float> features = features_(chunk.samples);
      batch.indices.push_back(index);
      batch.frames.push_back(static_cast<int>(std::ssize(features) / features_.width()));
      batch.features.insert(batch.features.end(), features.begin(), features.end());
      batch.add_target(chunk.masks);
      batch.audio_seconds += static_cast<double>(chunk.samples.size()) / items_.sample_rate();
      batch.warnings.insert(batch.warnings.end(), chunk.warnings.begin(), chunk.warnings.end());
    } catch (const Error& error) {
      batch.failed.push_back({items_[index], error.what()});
    }
  }
  return batch;
}

Batch Chunks::blank(std::span<const int64_t> indices, int speakers) const {
  Batch batch;
  batch.indices.assign(indices.begin(), indices.end());
  for (const int64_t index : indices) {
    const int frames = batch.frames.emplace_back(features_.frames(items_[index].samples));
    batch.features.resize(batch.features.size() + int64_t{frames} * features_.width());
    batch.add_target(std::vector(label_frames(items_[index].samples), static_cast<int>((int64_t{1} << speakers) - 1)));
  }
  return batch;
}

RecordedChunks::RecordedChunks(Conversations conversations, FeatureExtractor features, int frames, int least_frames)
    : Chunks(std::move(features)), conversations_(std::move(conversations)) {
  const Corpus& recordings = conversations_.recordings();
  for (const auto& [recording, reason] : recordings.skipped()) add(recording, {}, reason);
  const auto sample_at = [&](double seconds) { return std::llround(seconds * recordings.sample_rate()); };
  for (int64_t index = 0; index < recordings.size(); ++index) {
    const Utterance& recording = recordings[index];
    const int64_t before = items_.size();
    for (const Interval& span : conversations_.spans_to_learn(recording)) {
      const int64_t end = std::min<int64_t>(sample_at(span.end), recording.samples) / frame_samples();
      for (int64_t first = (sample_at(span.start) + frame_samples() - 1) / frame_samples(); first < end;
           first += frames) {
        const std::string id =
            fmt::format("{} from {:.1f} s", recording.id, static_cast<double>(first) * features_.frame_seconds());
        Utterance item = recording;
        item.id = id;
        item.samples = std::min<int64_t>(frames, end - first) * frame_samples();
        if (features_.frames(item.samples) >= least_frames) add(item, {index, first});
      }
    }
    if (items_.size() == before) add(recording, {}, "it is too short to give a frame to learn from");
  }
}

void RecordedChunks::add(const Utterance& item, Place place, const std::string& problem) {
  items_.add(item, problem);
  places_.push_back(place);
}

Chunks::Chunk RecordedChunks::read(const Utterance& item, RandomKey /*epoch*/) const {
  const Place& place = places_[item.position];
  const Annotation& annotation = conversations_.annotation(conversations_.recordings()[place.recording]);
  Chunk chunk{.samples = read_audio_range(item.source(), items_.sample_rate(), place.first_frame * frame_samples(),
                                          item.samples),
              .masks = masks_of(annotation.turns, options(), place.first_frame, features_.frames(item.samples))};
  if (std::ssize(chunk.samples) != item.samples) fail("{} has got shorter since the manifest was read", item.audio);
  return chunk;
}

}  // namespace ds::data
