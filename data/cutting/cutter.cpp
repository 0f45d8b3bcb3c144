#include "data/cutting/cutter.h"

#include <algorithm>
#include <cmath>

namespace ds::data {
namespace {

// Lengths are in hops.
// Of silence, kept before and after a piece. Recorded utterances have about as much.
constexpr int64_t kLeadHops = 37, kTailHops = 25;
constexpr int64_t kBlipHops = 25;  // no model makes much of so brief a sound alone
constexpr int64_t kLongSilenceHops = 300;
constexpr int64_t kLullHops = 30;  // longer than the closure of a stop consonant
constexpr int64_t kBlockHops = 2000;

bool holds_sound(const HopVerdict& hop) { return hop.sound; }

// Of a pause that is shared between two pieces.
int64_t tail_share(int64_t hops) { return hops * kTailHops / (kTailHops + kLeadHops); }

}  // namespace

Cutter::Cutter(const AudioSource& source, int sample_rate, const CutRules& rules)
    : audio_(source, sample_rate),
      sample_rate_(sample_rate),
      finder_(sample_rate),
      longest_(hops_in(std::max(rules.longest_piece, 1.0))),
      shortest_(std::max(hops_in(rules.shortest_piece), kBlipHops)),
      pause_(hops_in(rules.pause)),
      long_pause_(std::max(pause_, hops_in(rules.long_pause))) {}

int64_t Cutter::hops_in(double seconds) const { return std::llround(seconds * sample_rate_) / finder_.hop(); }

double Cutter::seconds_at(int64_t hop) const { return static_cast<double>(hop * finder_.hop()) / sample_rate_; }

void Cutter::fill() {
  while (!ended_ && std::ssize(verdicts_) <= longest_ + std::max(kLongSilenceHops, pause_)) {
    const std::vector<float> block = audio_.read(kBlockHops * finder_.hop());
    ended_ = std::ssize(block) < kBlockHops * finder_.hop();
    const std::vector<HopVerdict> more = finder_.feed(block, ended_);
    verdicts_.insert(verdicts_.end(), more.begin(), more.end());
    samples_.insert(samples_.end(), block.begin(), block.end());
  }
}

std::vector<Cutter::Hops> Cutter::stretches(bool (*test)(const HopVerdict&)) const {
  std::vector<Hops> found;
  for (int64_t t = 0; t < std::ssize(verdicts_); ++t) {
    if (!test(verdicts_[t])) continue;
    if (found.empty() || found.back().end < t) found.push_back({t, t});
    ++found.back().end;
  }
  return found;
}

int64_t Cutter::end_of_piece(const std::vector<Hops>& pauses, int64_t lead) const {
  const int64_t held = std::ssize(verdicts_);
  for (const Hops pause : pauses) {
    if (pause.begin == 0 || pause.begin > longest_) continue;
    if (ended_ && pause.end == held) return std::min({pause.begin + kTailHops, held, longest_});
    if (pause.size() >= (pause.begin - lead >= shortest_ ? pause_ : long_pause_))
      return std::min(pause.begin + std::min(tail_share(pause.size()), kTailHops), longest_);
  }
  return held <= longest_ ? held : least_harmful_end();
}

int64_t Cutter::least_harmful_end() const {
  const int64_t sound = std::find_if(verdicts_.begin(), verdicts_.end(), holds_sound) - verdicts_.begin();
  Hops widest;
  for (const Hops lull : stretches([](const HopVerdict& hop) { return !hop.sound; })) {
    if (lull.begin >= sound + kHopsPerSecond && lull.begin <= longest_ && lull.size() >= widest.size()) widest = lull;
  }
  if (widest.size() >= kLullHops) return std::min(widest.begin + tail_share(widest.size()), longest_);

  // Each hop counts less the further it is from the cut, so that the cut goes to the middle of a dip.
  const auto loudness_at = [this](int64_t cut) {
    constexpr int64_t kReach = kLullHops / 2;
    float sum = 0;
    for (int64_t t = cut - kReach; t <= cut + kReach; ++t) {
      const auto weight = static_cast<float>(kReach + 1 - std::abs(t - cut));
      sum += weight * std::max(verdicts_[std::min(t, std::ssize(verdicts_) - 1)].height, 0.0F);
    }
    return sum;
  };
  std::vector<float> loudness;
  for (int64_t cut = longest_ / 3; cut < longest_; ++cut) loudness.push_back(loudness_at(cut));
  return longest_ - 1 - (std::min_element(loudness.rbegin(), loudness.rend()) - loudness.rbegin());
}

void Cutter::drop(int64_t hops) {
  samples_.erase(samples_.begin(), samples_.begin() + std::min(hops * finder_.hop(), std::ssize(samples_)));
  verdicts_.erase(verdicts_.begin(), verdicts_.begin() + hops);
  first_ += hops;
}

std::optional<Piece> Cutter::next() {
  fill();
  if (finished()) return std::nullopt;
  const int64_t held = std::ssize(verdicts_);
  const std::vector<Hops> pauses = stretches([](const HopVerdict& hop) { return hop.silent; });
  const int64_t lead = !pauses.empty() && pauses[0].begin == 0 ? pauses[0].end : 0;
  const bool stays_whole = first_ == 0 && held <= longest_ && std::none_of(pauses.begin(), pauses.end(), [](Hops p) {
                             return p.size() >= kLongSilenceHops;
                           });
  if (const bool all_silent = ended_ && lead == held; all_silent || (!stays_whole && lead > kLeadHops)) {
    drop(all_silent ? held : lead - kLeadHops);
    return std::nullopt;
  }

  const int64_t end = stays_whole ? held : end_of_piece(pauses, lead);
  int64_t sound = 0, sound_end = end;
  while (sound < end && !verdicts_[sound].sound) ++sound;
  while (sound_end > sound && !verdicts_[sound_end - 1].sound) --sound_end;
  Piece piece{.samples = {samples_.begin(), samples_.begin() + std::min(end * finder_.hop(), std::ssize(samples_))},
              .start = seconds()};
  piece.end = piece.start + static_cast<double>(piece.samples.size()) / sample_rate_;
  piece.sound_start = seconds_at(first_ + sound);
  piece.sound_end = std::min(seconds_at(first_ + sound_end), piece.end);
  drop(end);
  if (sound == end) return std::nullopt;  // only the margin of a sound in the piece before or after
  return piece;
}

}  // namespace ds::data
