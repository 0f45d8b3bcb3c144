#include "engine/infer/clustering/hearing.h"

#include <algorithm>
#include <cmath>
#include <map>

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

// Known people who say too little for a cluster: each gets the pieces that are more like them than like any speaker.
std::vector<Speaker> heard_briefly(std::span<const Piece> pieces, std::span<const Speaker> speakers,
                                   std::span<const KnownVoice> known, double threshold) {
  std::vector<KnownVoice> candidates;
  for (const Speaker& speaker : speakers) candidates.push_back({"", at_unit_length(speaker.sum)});
  for (const KnownVoice& person : known) {
    if (std::ranges::count(speakers, person.name, &Speaker::name) == 0) candidates.push_back(person);
  }
  std::map<std::string, Voice> sums;
  for (const Piece& piece : candidates.size() > speakers.size() ? pieces : std::span<const Piece>()) {
    if (const std::string name = name_of(piece.voice, candidates, threshold); !name.empty())
      add_voice(piece.voice, sums[name]);
  }
  std::vector<Speaker> found;
  found.reserve(sums.size());
  for (const auto& [name, sum] : sums) found.push_back({sum, name});
  return found;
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

// A cluster that was split off only to meet the bound may win no frame, and then another is split off.
Diarization Hearing::decide(const ClusterOptions& options, std::span<const KnownVoice> known) const {
  constexpr int kMostSpareClusters = 16;
  const auto count_in = [](const Diarization& found) {
    return found.turns.empty() ? 0 : found.turns.back().speaker + 1;
  };
  Diarization best = turns_of(merges_.speakers(options), known, options);
  ClusterOptions finer = options;
  for (int spare = 1; spare <= kMostSpareClusters && count_in(best) < options.min_speakers; ++spare) {
    finer.min_speakers = finer.max_speakers = options.min_speakers + spare;
    Diarization found = turns_of(merges_.speakers(finer), known, options);
    if (count_in(found) > count_in(best) && (options.max_speakers == 0 || count_in(found) <= options.max_speakers))
      best = std::move(found);
  }
  return best;
}

Diarization Hearing::turns_of(const std::vector<Cluster>& clusters, std::span<const KnownVoice> known,
                              const ClusterOptions& options) const {
  std::vector<Speaker> speakers;
  for (const Cluster& cluster : clusters) {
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
  for (Speaker& brief : heard_briefly(pieces_, speakers, known, options.voice_threshold)) {
    if (options.max_speakers == 0 || std::ssize(speakers) < options.max_speakers) speakers.push_back(std::move(brief));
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
