// The steps after the two networks.
#include <algorithm>
#include <bit>
#include <set>

#include "data/diarization/rttm.h"
#include "data/diarization/window_chunks.h"
#include "engine/infer/clustering/frame_scores.h"
#include "engine/infer/clustering/hearing.h"
#include "engine/io/safetensors.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::clustering_test {
namespace {

using namespace clustering;
using ::testing::ElementsAre;

constexpr data::FrameSpacing kSpacing{270, 991};
constexpr int64_t kWindowFrames = 589, kHop = 128;

std::set<std::set<int64_t>> as_sets(const std::vector<Cluster>& clusters) {
  std::set<std::set<int64_t>> sets;
  for (const Cluster& cluster : clusters) sets.emplace(cluster.begin(), cluster.end());
  return sets;
}

class GoldenPipeline : public ::testing::TestWithParam<std::string> {
 protected:
  static std::vector<float> tensor(const char* name) {
    return SafetensorsFile(reference("golden/diarization/pipeline.safetensors")).read(GetParam() + '.' + name);
  }

  static Segmentation segmentation() {
    const std::vector<float> logits = tensor("speaker_logits");
    std::vector<Window> windows;
    for (auto logit = logits.begin(); const float start : tensor("window_starts")) {
      windows.push_back({std::llround(start) / kSpacing.stride, std::vector<Window::Outputs>(kWindowFrames)});
      for (Window::Outputs& frame : windows.back().probabilities) {
        for (float& probability : frame) probability = 1 / (1 + std::exp(-*logit++));
      }
    }
    return {kSpacing, 480'001, std::move(windows)};
  }
};

TEST_P(GoldenPipeline, P7GivesThePrototypesCountsPiecesClustersScoresAndTurns) {
  DS_REQUIRE_REFERENCE();
  const Segmentation heard = segmentation();
  EXPECT_EQ(std::vector<float>(heard.counts.begin(), heard.counts.end()), tensor("count"));

  const std::vector<float> embeddings = tensor("embeddings");
  std::vector<float> bounds;
  std::vector<Piece> pieces;
  const std::vector<FrameRange> ranges = find_pieces(heard);
  for (const FrameRange frames : ranges) {
    bounds.push_back(static_cast<float>(frames.first));
    bounds.push_back(static_cast<float>(frames.end));
  }
  ASSERT_EQ(bounds, tensor("pieces"));
  pieces.reserve(ranges.size());
  for (auto row = embeddings.begin(); const FrameRange frames : ranges) {
    pieces.push_back({frames, {row, row + 192}});
    row += 192;
  }

  std::vector<Cluster> clusters(pieces.size());
  for (int64_t piece = 0; const float cluster : tensor("clusters")) {
    if (cluster >= 0) clusters.at(std::lround(cluster)).push_back(piece);
    ++piece;
  }
  std::erase(clusters, Cluster());
  EXPECT_EQ(as_sets(Merges(heard, pieces).clusters_at(0.72)), as_sets(clusters));

  std::vector<Voice> speakers;
  for (const Cluster& cluster : clusters) {
    Voice sum;
    for (const int64_t piece : cluster) add_voice(pieces[piece].voice, sum);
    if (cluster.size() >= 3) speakers.push_back(at_unit_length(sum));
  }
  const FrameScores scores(heard, pieces, speakers);
  const std::vector<float> expected = tensor("scores");
  ASSERT_EQ(expected.size(), heard.counts.size() * speakers.size());
  for (int64_t i = 0, count = std::ssize(speakers); i < std::ssize(expected); ++i)
    ASSERT_NEAR(scores.at(i / count)[i % count], expected[i], 1e-4) << "frame " << i / count;

  const auto tracks = data::read_rttm(reference("golden/diarization/expected.rttm"));
  std::vector<data::Turn> turns = std::ranges::find(tracks, GetParam(), &data::Track<data::Turn>::recording)->items;
  std::vector<SpeakerTurn> found = Hearing(heard, pieces).decide({}).turns;
  ASSERT_EQ(found.size(), turns.size());
  std::ranges::sort(turns, {}, [](const data::Turn& turn) { return std::pair(turn.start, turn.end); });
  std::ranges::sort(found, {}, [](const SpeakerTurn& turn) { return std::pair(turn.start, turn.end); });
  std::set<std::pair<std::string, int32_t>> pairs;
  for (size_t i = 0; i < turns.size(); ++i) {
    EXPECT_NEAR(found[i].start, turns[i].start, 1e-3);
    EXPECT_NEAR(found[i].end, turns[i].end, 2e-3);
    pairs.emplace(turns[i].speaker, found[i].speaker);
  }
  EXPECT_EQ(pairs.size(), speakers.size());
}

INSTANTIATE_TEST_SUITE_P(Ami, GoldenPipeline, ::testing::Values("dev00", "dev01", "trn00", "trn09"));

// People talk in turn, each for a whole number of hops. Person p sounds like axis p, but for noise.
struct MadeUpMeeting {
  static constexpr int64_t kTurnFrames = 2 * kHop, kDimensions = 8;

  MadeUpMeeting(std::vector<int> in_order, double noise, uint64_t seed)
      : people(std::move(in_order)),
        heard(kSpacing, std::ssize(people) * kTurnFrames * kSpacing.stride, windows(seed)) {
    Random random{RandomKey(seed)};
    for (const FrameRange frames : find_pieces(heard)) {
      Voice voice = voice_of(person_at((frames.first + frames.end) / 2));
      for (float& value : voice) value += static_cast<float>(random.uniform(-noise, noise));
      pieces.push_back({frames, at_unit_length(voice)});
    }
  }

  static Voice voice_of(int person) {
    Voice voice(kDimensions);
    voice[person] = 1;
    return voice;
  }
  int person_at(int64_t frame) const { return people[frame / kTurnFrames]; }

  // Each window numbers its outputs in a way of its own.
  std::vector<Window> windows(uint64_t seed) const {
    std::vector<Window> all;
    const int64_t frames = std::ssize(people) * kTurnFrames;
    for (int64_t first = 0; all.empty() || all.back().end() < frames; first += kHop) {
      all.push_back({first, std::vector<Window::Outputs>(kWindowFrames)});
      for (int64_t frame = first; frame < std::min(frames, all.back().end()); ++frame)
        all.back().probabilities[frame - first][(person_at(frame) + first + seed) % 3] = 1;
    }
    return all;
  }

  Diarization decide(const ClusterOptions& options, const std::vector<KnownVoice>& known = {}) const {
    return Hearing(heard, pieces).decide(options, known);
  }
  int32_t speakers_with(const ClusterOptions& options) const {
    return std::ranges::max(decide(options).turns, {}, &SpeakerTurn::speaker).speaker + 1;
  }

  std::vector<int> people;
  Segmentation heard;
  std::vector<Piece> pieces;
};

double distance_by_definition(const MadeUpMeeting& meeting, const Cluster& a, const Cluster& b) {
  const auto owner = [](const Window& window, FrameRange frames) {
    for (uint32_t bit = 1; bit <= 4 && window.first <= frames.first && frames.end <= window.end(); bit *= 2) {
      int64_t alone = 0;
      for (int64_t frame = frames.first; frame < frames.end; ++frame) alone += window.active(frame) == bit ? 1 : 0;
      if (2 * alone > frames.size()) return bit;
    }
    return 0U;
  };
  double sum = 0, meetings = 0, disagreements = 0;
  for (size_t pair = 0; pair < a.size() * b.size(); ++pair) {
    const Piece &one = meeting.pieces[a[pair / b.size()]], &other = meeting.pieces[b[pair % b.size()]];
    sum += 1 - similarity(one.voice, other.voice);
    for (const Window& window : meeting.heard.windows) {
      const uint32_t owners = owner(window, one.frames), others = owner(window, other.frames);
      if (owners == 0 || others == 0) continue;
      ++meetings;
      disagreements += owners != others ? 1 : 0;
    }
  }
  return sum / static_cast<double>(a.size() * b.size()) + 0.3 * disagreements / (meetings + 1);
}

TEST(Merges, AreThoseOfAskingEveryPairEachTime) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const MadeUpMeeting meeting({0, 1, 2}, 1, seed);
    std::vector<Cluster> clusters;
    for (const int64_t piece : clear_pieces(meeting.heard, meeting.pieces)) clusters.push_back({piece});
    const Merges merges(meeting.heard, meeting.pieces);
    for (const double threshold : {0.4, 0.7, 1.0, 2.0}) {
      for (;;) {
        std::tuple<double, int64_t, int64_t> nearest(threshold, 0, 0);
        for (int64_t b = 0; b < std::ssize(clusters); ++b) {
          for (int64_t a = 0; a < b; ++a)
            nearest = std::min(nearest, {distance_by_definition(meeting, clusters[a], clusters[b]), a, b});
        }
        const auto [distance, a, b] = nearest;
        if (distance >= threshold) break;
        clusters[a].insert(clusters[a].end(), clusters[b].begin(), clusters[b].end());
        clusters.erase(clusters.begin() + b);
      }
      EXPECT_EQ(as_sets(merges.clusters_at(threshold)), as_sets(clusters)) << seed << ' ' << threshold;
    }
  }
}

TEST(Merges, OfAnEvenSampleStillFindEveryone) {
  const MadeUpMeeting meeting({0, 1, 2, 3, 4, 0, 1, 2, 3, 4}, 0.1, 1);
  const std::vector<Cluster> speakers = Merges(meeting.heard, meeting.pieces, 25).speakers({});
  ASSERT_EQ(speakers.size(), 5);
  for (const Cluster& speaker : speakers) EXPECT_NEAR(speaker.size(), 5, 1);
}

TEST(Hearing, FollowsMorePeopleThanTheSegmenterHasOutputs) {
  const MadeUpMeeting meeting({0, 1, 2, 3, 4, 5, 1, 0, 4}, 0.1, 1);
  const Diarization found = meeting.decide({});
  ASSERT_EQ(found.turns.size(), meeting.people.size());
  for (const SpeakerTurn& turn : found.turns) {
    const double middle = (turn.start + turn.end) / 2 * ClusteringNetwork::kSampleRate / kSpacing.stride;
    EXPECT_EQ(turn.speaker, meeting.person_at(std::llround(middle)));
  }
}

TEST(Hearing, MeetsAnyBoundsOnTheNumberOfSpeakers) {
  const MadeUpMeeting meeting({0, 1, 2, 3, 0, 1, 2, 3}, 0.3, 2);
  for (int bound = 1; bound <= 12; ++bound) {
    EXPECT_EQ(meeting.speakers_with({.max_speakers = bound}), std::min(bound, 4));
    EXPECT_EQ(meeting.speakers_with({.min_speakers = bound}), std::max(bound, 4));
    EXPECT_EQ(meeting.speakers_with({.min_speakers = bound, .max_speakers = bound}), bound);
  }
}

TEST(Hearing, NamesOnlyThoseWhoSoundLikeAKnownVoice) {
  const MadeUpMeeting meeting({2, 1, 0, 1}, 0.1, 3);
  const std::vector<KnownVoice> known = {
      {"ann", MadeUpMeeting::voice_of(0)}, {"absent", MadeUpMeeting::voice_of(5)}, {"cy", MadeUpMeeting::voice_of(2)}};
  EXPECT_THAT(meeting.decide({}, known).names, ElementsAre("cy", "", "ann"));
  EXPECT_THAT(meeting.decide({}).names, ElementsAre());
}

TEST(Hearing, NamesAKnownVoiceThatSaysTooLittleForACluster) {
  MadeUpMeeting meeting({0, 0, 0}, 0.1, 3);
  meeting.pieces[5].voice = meeting.pieces[6].voice = MadeUpMeeting::voice_of(1);
  const std::vector<KnownVoice> known = {{"ann", MadeUpMeeting::voice_of(0)}, {"bo", MadeUpMeeting::voice_of(1)}};
  EXPECT_EQ(meeting.speakers_with({}), 1);
  EXPECT_THAT(meeting.decide({}, known).names, ElementsAre("ann", "bo"));
  EXPECT_THAT(meeting.decide({.max_speakers = 1}, known).names, ElementsAre("ann"));
}

TEST(WindowLabels, KeepTheMostTalkativeAndAreTakenAtEachFramesMiddle) {
  // The middles are at 1.5 s, 2.5 s and so on.
  const std::vector<data::Turn> turns = {{"brief", 2.4, 2.6}, {"most", 0, 4.6}, {"some", 3.4, 3.6}, {"some", 5.4, 9}};
  EXPECT_THAT(data::masks_of_main_speakers(turns, 100, {100, 100}, 100, 5, 2), ElementsAre(1, 1, 3, 1, 2));
}

}  // namespace
}  // namespace ds::test::clustering_test
