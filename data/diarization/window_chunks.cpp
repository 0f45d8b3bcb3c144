#include "data/diarization/window_chunks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "common/error.h"
#include "data/audio/audio_file.h"

namespace ds::data {

std::vector<int32_t> masks_of_main_speakers(std::span<const Turn> turns, int sample_rate, FrameSpacing spacing,
                                            int64_t first, int count, int speakers) {
  const auto first_frame_from = [&](double seconds) {
    const double frame = (seconds * sample_rate - static_cast<double>(first + spacing.middle_of(0))) / spacing.stride;
    return static_cast<int64_t>(std::clamp<double>(std::ceil(frame), 0, count));
  };
  std::map<std::string, std::vector<bool>> talks;
  for (const Turn& turn : turns) {
    const int64_t from = first_frame_from(turn.start), to = first_frame_from(turn.end);
    if (from >= to) continue;
    std::vector<bool>& frames = talks.try_emplace(turn.speaker, count).first->second;
    std::fill(frames.begin() + from, frames.begin() + to, true);
  }
  std::vector<std::vector<bool>> ranked;
  ranked.reserve(talks.size());
  for (auto& speaker : talks) ranked.push_back(std::move(speaker.second));
  std::ranges::stable_sort(ranked, {},
                           [](const std::vector<bool>& frames) { return -std::ranges::count(frames, true); });
  std::vector<int32_t> masks(count);
  for (int k = 0; k < std::min<int64_t>(speakers, std::ssize(ranked)); ++k) {
    for (int frame = 0; frame < count; ++frame) masks[frame] |= ranked[k][frame] ? 1 << k : 0;
  }
  return masks;
}

WindowChunks::WindowChunks(Conversations conversations, FeatureExtractor features, Options windows)
    : Chunks(std::move(features)), conversations_(std::move(conversations)), windows_(windows) {
  const Corpus& recordings = conversations_.recordings();
  const int rate = recordings.sample_rate();
  for (const auto& [recording, reason] : recordings.skipped()) add(recording, {}, reason);
  for (int64_t index = 0; index < recordings.size(); ++index) {
    const Utterance& recording = recordings[index];
    const int64_t before = items_.size();
    for (const Interval& span : conversations_.spans_to_learn(recording)) {
      const int64_t start = std::llround(span.start * rate);
      const int64_t length = std::min<int64_t>(std::llround(span.end * rate), recording.samples) - start;
      if (length < rate) continue;  // a window's norms would mean little
      const int64_t count = (length + windows.samples - 1) / windows.samples;
      Utterance item = recording;
      item.samples = std::min(length, windows.samples);
      const int64_t choices = length - item.samples + 1;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t first = i * choices / count, end = (i + 1) * choices / count;
        const std::string id =
            fmt::format("{} from {:.1f} s or later", recording.id, static_cast<double>(start + first) / rate);
        item.id = id;
        add(item, {index, start + first, std::max<int64_t>(end - first, 1)});
      }
    }
    if (items_.size() == before) add(recording, {}, "it has no stretch of a second to learn from");
  }
}

void WindowChunks::add(const Utterance& item, Place place, const std::string& problem) {
  items_.add(item, problem);
  places_.push_back(place);
}

Chunks::Chunk WindowChunks::read(const Utterance& item, RandomKey epoch) const {
  const Place& place = places_[item.position];
  const int64_t first = place.earliest + Random(epoch / item.position).below(place.choices);
  const Annotation& annotation = conversations_.annotation(conversations_.recordings()[place.recording]);
  Chunk chunk{.samples = read_audio_range(item.source(), items_.sample_rate(), first, item.samples),
              .masks = masks_of_main_speakers(annotation.turns, items_.sample_rate(), windows_.spacing, first,
                                              label_frames(item.samples), windows_.speakers)};
  if (std::ssize(chunk.samples) != item.samples) fail("{} has got shorter since the manifest was read", item.audio);
  return chunk;
}

}  // namespace ds::data
