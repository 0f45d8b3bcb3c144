#include "engine/infer/transcript.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ds {
namespace {

// Of the frames from `first` up to `end`; -1 if nobody talks in them.
int32_t main_speaker(std::span<const int32_t> masks, int64_t first, int64_t end) {
  std::array<int64_t, data::kMostMaskSpeakers> frames{};
  for (int64_t t = std::max<int64_t>(first, 0); t < std::min(end, std::ssize(masks)); ++t) {
    for (int k = 0; k < data::kMostMaskSpeakers; ++k) frames[k] += masks[t] >> k & 1;
  }
  const auto* most = std::max_element(frames.begin(), frames.end());
  return *most == 0 ? -1 : static_cast<int32_t>(most - frames.begin());
}

}  // namespace

void Transcript::append(Transcript next, int nbest) {
  if (!words.empty() && !next.words.empty())
    next.words[0].joins_previous = data::join_without_space(text(), next.text());
  words.insert(words.end(), std::make_move_iterator(next.words.begin()), std::make_move_iterator(next.words.end()));
  capped = capped || next.capped;
  if (language.code.empty()) language = next.language;

  struct Pair {
    size_t mine, theirs;
    double score;
  };
  std::vector<Pair> pairs;
  for (size_t i = 0; i < readings.size(); ++i) {
    // A pair is no better than those of better readings, and there are (i + 1)(j + 1) - 1 of them.
    for (size_t j = 0; j < next.readings.size() && (i + 1) * (j + 1) <= static_cast<size_t>(nbest); ++j)
      pairs.push_back({i, j, readings[i].score + next.readings[j].score});
  }
  std::stable_sort(pairs.begin(), pairs.end(), [](const Pair& a, const Pair& b) { return a.score > b.score; });
  std::vector<Reading> joined(std::min<size_t>(pairs.size(), nbest));
  for (size_t k = joined.size(); k-- > 0;) {
    // The best comes last and takes its text, so that one reading of many hours is never copied.
    std::string& before = readings[pairs[k].mine].text;
    const std::string& after = next.readings[pairs[k].theirs].text;
    joined[k] = {k == 0 ? std::move(before) : before, pairs[k].score};
    joined[k].text += data::join_without_space(joined[k].text, after) ? after : ' ' + after;
  }
  readings = std::move(joined);
}

void Transcript::set_speakers(std::span<const int32_t> masks, double frame_seconds) {
  turns.clear();
  for (const data::Turn& turn : data::turns_of(masks, frame_seconds, ""))
    turns.push_back({turn.start, turn.end, std::stoi(turn.speaker)});
  std::stable_sort(turns.begin(), turns.end(), [](const Turn& a, const Turn& b) { return a.start < b.start; });
  if (turns.empty()) return;
  for (TimedWord& word : words) {
    auto first = static_cast<int64_t>(word.start / frame_seconds);
    auto end = std::max(static_cast<int64_t>(std::ceil(word.end / frame_seconds)), first + 1);
    word.speaker = main_speaker(masks, first, end);
    for (; word.speaker < 0; --first, ++end) {
      word.speaker = main_speaker(masks, first - 1, first);
      if (word.speaker < 0) word.speaker = main_speaker(masks, end, end + 1);
    }
  }
}

std::vector<Token> with_frames(std::vector<Token> tokens) {
  std::erase_if(tokens, [](const Token& token) { return !token.has_frames(); });
  return tokens;
}

std::vector<TimedWord> timed_words(std::vector<data::SpeltWord> words, std::span<const Token> tokens,
                                   const std::function<data::Interval(int64_t frame)>& seconds_of) {
  std::vector<TimedWord> timed;
  timed.reserve(words.size());
  for (data::SpeltWord& spelt : words) {
    const double earliest = timed.empty() ? 0 : timed.back().end;
    TimedWord word{std::move(spelt.text), earliest, earliest, 0, spelt.joins_previous};
    if (spelt.first < spelt.end) {
      // One label may hold the end of a word and the start of the next.
      word.start = std::max(seconds_of(tokens[spelt.first].first_frame).start, earliest);
      word.end = std::max(seconds_of(tokens[spelt.end - 1].end_frame - 1).end, word.start);
      word.confidence = 1;
      for (int64_t i = spelt.first; i < spelt.end; ++i) word.confidence *= std::exp(tokens[i].log_prob);
    }
    timed.push_back(std::move(word));
  }
  return timed;
}

}  // namespace ds
