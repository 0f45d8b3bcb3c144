#include "engine/infer/piece_choice.h"

#include <algorithm>

namespace ds {
namespace {

// Values are in words kept. Only a pause that ends a sentence, or a very long one, is worth a cut that is not needed.
double value_of_edge(const Seam& seam) {
  constexpr double kInSpeech = -0.45, kPause = -0.1, kPerSecond = 0.1, kSentenceEnd = 0.1, kLongPause = 1.5;
  const double sentence = seam.ends_sentence ? kSentenceEnd : 0;
  return sentence + (seam.gap.pause == 0 ? kInSpeech : kPause + kPerSecond * std::min(seam.gap.pause, kLongPause));
}

// A short piece gives a model little context.
double value_of_length(double seconds) {
  constexpr double kAmpleSeconds = 4, kShortest = -0.5;
  return kShortest * std::max(1 - seconds / kAmpleSeconds, 0.0);
}

}  // namespace

std::vector<WordRange> choose_pieces(std::span<const WordMatch> matches, std::span<const Seam> seams,
                                     const PieceLengths& lengths) {
  // A decoder that is stuck may write any number of words in no time.
  constexpr double kMostMatchesPerSecond = 20;
  struct Best {
    double value = 0;
    int64_t first = -1;  // of the piece that ends here, if one does
  };
  const auto differs = [&](int64_t at) { return at >= 0 && at < std::ssize(matches) && !matches[at].agrees; };
  std::vector<Best> best(seams.size());
  for (int64_t end = 1; end < std::ssize(seams); ++end) {
    best[end].value = best[end - 1].value;
    if (!seams[end].may_end) continue;
    int64_t words = 0;
    for (int64_t first = end - 1; first >= 0 && matches[first].agrees; --first) {
      const double seconds = seams[end].gap.end - seams[first].gap.start;
      if (seconds > lengths.longest || end - first > kMostMatchesPerSecond * (seconds + 1)) break;
      words += matches[first].written.size();
      const double value = best[first].value + words + value_of_edge(seams[first]) + value_of_edge(seams[end]) +
                           value_of_length(seconds);
      const bool may_be_chance = words == 1 && (differs(first - 1) || differs(end));
      if (seams[first].may_start && !may_be_chance && seconds >= lengths.shortest && value > best[end].value)
        best[end] = {value, first};
      if (seams[first].must_cut) break;
    }
  }
  std::vector<WordRange> pieces;
  for (int64_t end = std::ssize(seams) - 1; end > 0; end = best[end].first < 0 ? end - 1 : best[end].first) {
    if (best[end].first >= 0) pieces.push_back({best[end].first, end});
  }
  std::ranges::reverse(pieces);
  return pieces;
}

}  // namespace ds
