#include "data/cutting/word_gaps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/audio/audio_file.h"
#include "data/cutting/sound_finder.h"

namespace ds::data {
namespace {

// The closure of a "p" or a "t" is shorter.
constexpr double kShortestPauseSeconds = 0.13;
// A piece keeps so much of a pause, for the faint sounds that start and end words.
constexpr double kKeptPauseSeconds = 0.25;
// A word's sound may reach so far past the times that it is given.
constexpr double kWordReachSeconds = 0.4;

}  // namespace

WordGaps::WordGaps(const AudioSource& source, int sample_rate) {
  constexpr int64_t kHopsReadAtOnce = 60 * kHopsPerSecond;
  AudioStream audio(source, sample_rate);
  SoundFinder finder(sample_rate);
  const int64_t hop = finder.hop();
  hop_seconds_ = static_cast<double>(hop) / sample_rate;
  int64_t samples = 0, judged = 0, quiet_from = 0;
  const auto end_quiet = [&] {
    const WordTime quiet{quiet_from * hop_seconds_, judged * hop_seconds_};
    if (quiet.end - quiet.start >= kShortestPauseSeconds) pauses_.push_back(quiet);
    quiet_from = judged + 1;
  };
  for (bool last = false; !last;) {
    const std::vector<float> block = audio.read(kHopsReadAtOnce * hop);
    last = std::ssize(block) < kHopsReadAtOnce * hop;
    samples += std::ssize(block);
    for (auto at = block.begin(); block.end() - at >= hop; at += hop)
      powers_.push_back(std::inner_product(at, at + hop, at, 0.0F));
    for (const HopVerdict& verdict : finder.feed(block, last)) {
      if (verdict.sound) end_quiet();
      ++judged;
    }
  }
  end_quiet();
  seconds_ = static_cast<double>(samples) / sample_rate;
}

double WordGaps::quietest(double from, double to) const {
  const int64_t first = std::max<int64_t>(std::llround(from / hop_seconds_), 1);
  const int64_t last = std::min<int64_t>(std::llround(to / hop_seconds_), std::ssize(powers_) - 1);
  if (first > last) return (from + to) / 2;
  int64_t best = first;
  for (int64_t edge = first; edge <= last; ++edge) {
    if (powers_[edge - 1] + powers_[edge] < powers_[best - 1] + powers_[best]) best = edge;
  }
  return best * hop_seconds_;
}

// A transducer writes the first words after a pause before they sound.
void WordGaps::move_out_of_pauses(std::vector<WordTime>& words) const {
  constexpr double kShortestWord = 0.12, kMostEarly = 0.35, kSoundEdge = 0.08;
  double earliest = 0;  // for a word that follows one that was moved
  for (WordTime& word : words) {
    const auto pause = std::ranges::upper_bound(pauses_, word.start + kSoundEdge, {}, &WordTime::end);
    const bool is_early = pause != pauses_.end() && pause->start < word.start + kSoundEdge &&
                          pause->end - word.start < kMostEarly && pause->end - word.end < kShortestWord &&
                          pause->end + kShortestWord < seconds_;
    const double start = std::max(is_early ? pause->end : 0, earliest);
    if (start <= word.start) continue;
    word = {start, std::max(word.end, start + kShortestWord)};
    earliest = start + kShortestWord;
  }
}

// Some models count a pause into the word before or after it, so a pause goes by where its middle is.
WordGap WordGaps::between(const WordTime& left, const WordTime& right) const {
  const auto first = std::ranges::upper_bound(pauses_, left.middle(), {}, &WordTime::middle);
  const auto end = std::ranges::upper_bound(pauses_, right.middle(), {}, &WordTime::middle);
  WordGap gap;
  if (first >= end && right.start - left.end <= 2 * kWordReachSeconds) {
    // Models mark a word's start better than its end, and a little late.
    constexpr double kBefore = 0.06, kAfter = 0.02;
    gap.end = gap.start =
        quietest(std::max(right.start - kBefore, left.middle()), std::min(right.start + kAfter, right.middle()));
    gap.sound = std::max(right.start - left.end - kWordReachSeconds, 0.0);
    return gap;
  }
  const bool pause_follows = first < end && first->start <= left.end + kWordReachSeconds;
  const bool pause_leads = first < end && (end - 1)->end >= right.start - kWordReachSeconds;
  const double sound_end = pause_follows ? first->start : quietest(left.end, left.end + kWordReachSeconds);
  const double sound_start = pause_leads ? (end - 1)->end : quietest(right.start - kWordReachSeconds, right.start);
  gap.end = pause_follows ? std::min(sound_end + kKeptPauseSeconds, first->middle()) : sound_end;
  gap.start = pause_leads ? std::max(sound_start - kKeptPauseSeconds, (end - 1)->middle()) : sound_start;
  gap.end = std::min(gap.end, gap.start);
  for (auto pause = first; pause < end; ++pause) gap.pause += pause->end - pause->start;
  gap.sound = std::max(sound_start - sound_end - gap.pause, 0.0);
  return gap;
}

std::vector<WordGap> WordGaps::around(std::vector<WordTime> words) const {
  move_out_of_pauses(words);
  std::vector<WordGap> gaps;
  gaps.reserve(words.size() + 1);
  for (size_t i = 0; i <= words.size(); ++i) {
    const bool is_first = i == 0, is_last = i == words.size();
    WordGap gap = between(is_first ? WordTime() : words[i - 1], is_last ? WordTime{seconds_, seconds_} : words[i]);
    // A recording's ends are as good as pauses.
    if ((is_first || is_last) && gap.pause == 0) {
      gap.pause = kShortestPauseSeconds;
      if (gap.end == gap.start) gap.end = gap.start = is_first ? 0 : seconds_;
    }
    gap.end = std::clamp(gap.end, is_first ? 0 : gaps.back().start, seconds_);
    gap.start = std::clamp(gap.start, gap.end, seconds_);
    gaps.push_back(gap);
  }
  return gaps;
}

}  // namespace ds::data
