#include "engine/infer/clustering/hearing.h"

#include <algorithm>
#include <cmath>

#include "engine/infer/clustering/frame_scores.h"

namespace ds::clustering {
namespace {

struct Speaker {
  Voice sum;
  std::string name;
};

// "" if none is near enough.
std::string name_of(const Voice& sum, std::span<const KnownVoice> known, double threshold) {
  const Voice voice = at_unit_length(sum);
  const auto distance = [&](const KnownVoice& other) { return 1 - similarity(voice, other.voice); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  return nearest != known.end() && distance(*nearest) < threshold ? nearest->name : "";
}

}  // namespace

Hearing Hearing::of(Stream& stream, const Model& model, const data::AudioSource& audio, const OnSeconds& on_progress) {
  constexpr double kShareOfSegmenter = 0.4;
  Segmentation segmentation =
      segment(stream, model, audio, [&](double seconds) { on_progress(kShareOfSegmenter * seconds); });
  const double whole = static_cast<double>(segmentation.samples) / ClusteringNetwork::kSampleRate;
  std::vector<Piece> pieces = embed_pieces(stream, model, audio, segmentation, [&](double seconds) {
    on_progress(std::lerp(seconds, whole, kShareOfSegmenter));
  });
  on_progress(whole);
  return {std::move(segmentation), std::move(pieces)};
}

Diarization Hearing::decide(const ClusterOptions& options, std::span<const KnownVoice> known) const {
  std::vector<Speaker> speakers;
  for (const Cluster& cluster : merges_.speakers(options)) {
    Speaker speaker;
    for (const int64_t piece : cluster) add_voice(pieces_[piece].voice, speaker.sum);
    speaker.name = name_of(speaker.sum, known, options.voice_threshold);
    const auto namesake = std::ranges::find(speakers, speaker.name, &Speaker::name);
    if (speaker.name.empty() || namesake == speakers.end()) {
      speakers.push_back(std::move(speaker));
    } else {
      add_voice(speaker.sum, namesake->sum);
    }
  }
  std::vector<Voice> centroids;
  centroids.reserve(speakers.size());
  for (const Speaker& speaker : speakers) centroids.push_back(at_unit_length(speaker.sum));

  std::vector<std::vector<FrameRange>> runs = FrameScores(segmentation_, pieces_, centroids).runs();
  std::vector<size_t> heard;
  for (size_t c = 0; c < runs.size(); ++c) {
    // The last window's padding is no part of the recording.
    std::erase_if(runs[c],
                  [&](FrameRange run) { return segmentation_.spacing.start_of(run.first) >= segmentation_.samples; });
    if (!runs[c].empty()) heard.push_back(c);
  }
  std::ranges::stable_sort(heard, {}, [&](size_t c) { return runs[c].front().first; });
  Diarization result;
  for (int32_t number = 0; number < std::ssize(heard); ++number) {
    for (const FrameRange run : runs[heard[number]])
      result.turns.push_back({segmentation_.seconds_at(run.first), segmentation_.seconds_at(run.end), number});
    if (!known.empty()) result.names.push_back(speakers[heard[number]].name);
  }
  return result;
}

}  // namespace ds::clustering
