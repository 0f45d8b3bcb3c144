#include "engine/infer/wordless_speech.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace ds {
namespace {

constexpr double kShortestGap = 1.5, kWordMargin = 0.3, kSoundMargin = 0.1;  // in seconds
// Made to decode a breath or a cough, it may guess at a word or two.
constexpr double kLeastMeanProbability = 0.7;
constexpr size_t kFewestTokensInGap = 3;

// In frames of the piece.
struct Gap {
  int64_t first, end;
};

class WordlessSpeech {
 public:
  WordlessSpeech(const Model& model, const data::Piece& piece)
      : piece_(piece),
        rate_(model.features().options().sample_rate),
        frame_seconds_(model.frame_seconds()),
        hop_(std::llround(frame_seconds_ * rate_)) {}

  int64_t frames() const { return (std::ssize(piece_.samples) + hop_ - 1) / hop_; }
  int64_t frames_in(double seconds) const { return std::llround(seconds / frame_seconds_); }

  std::span<const float> samples_of(Gap gap) const {
    const int64_t end = std::min(gap.end * hop_, std::ssize(piece_.samples));
    return std::span(piece_.samples).first(end).subspan(gap.first * hop_);
  }

  std::optional<Gap> sound_in(Gap gap, double least_seconds) const {
    if (gap.end - gap.first <= frames_in(least_seconds)) return std::nullopt;
    const double whole = static_cast<double>(gap.end - gap.first) * frame_seconds_ + 1;
    const auto source = data::AudioSource::of_samples("", samples_of(gap), rate_);
    const std::optional<data::Piece> found =
        data::Cutter(source, rate_, {.longest_piece = whole, .pause = whole}).next();
    if (!found || found->sound_end - found->sound_start < least_seconds) return std::nullopt;
    return Gap{gap.first + frames_in(std::max(found->sound_start - kSoundMargin, 0.0)),
               std::min(gap.first + frames_in(found->sound_end + kSoundMargin), gap.end)};
  }

 private:
  const data::Piece& piece_;
  int rate_;
  double frame_seconds_;
  int64_t hop_;
};

bool are_sure(std::span<const Token> tokens) {
  double sum = 0;
  for (const Token& token : tokens) sum += std::exp(token.log_prob);
  return sum >= kLeastMeanProbability * static_cast<double>(tokens.size());
}

}  // namespace

void fill_in_wordless_speech(const Model& model, const data::Piece& piece, std::vector<Token>& tokens,
                             const std::function<std::vector<Token>(const data::Piece&)>& hear) {
  const WordlessSpeech speech(model, piece);
  const int64_t margin = speech.frames_in(kWordMargin);
  const bool is_empty = tokens.empty();
  for (int64_t place = std::ssize(tokens); place >= 0; --place) {
    const Gap gap{place > 0 ? tokens[place - 1].end_frame + margin : 0,
                  place < std::ssize(tokens) ? tokens[place].first_frame - margin : speech.frames()};
    const std::optional<Gap> sound = speech.sound_in(gap, is_empty ? 0 : kShortestGap);
    if (!sound || sound->end <= sound->first || sound->end - sound->first == speech.frames()) continue;
    const std::span<const float> samples = speech.samples_of(*sound);
    std::vector<Token> found = hear({.samples = {samples.begin(), samples.end()}});
    if (!are_sure(found) || (!is_empty && found.size() < kFewestTokensInGap)) continue;
    delay(found, sound->first);
    tokens.insert(tokens.begin() + place, found.begin(), found.end());
  }
}

}  // namespace ds
