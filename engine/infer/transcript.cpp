#include "engine/infer/transcript.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ds {
namespace {

// `turns` are by their start, and latest[i] is the one that ends last of those up to i.
int32_t speaker_of(const TimedWord& word, std::span<const SpeakerTurn> turns,
                   std::span<const SpeakerTurn* const> latest) {
  const auto next = std::ranges::partition_point(turns, [&](const SpeakerTurn& turn) { return turn.start < word.end; });
  const int64_t begun = next - turns.begin();
  std::map<int32_t, double> shared;
  for (int64_t i = begun - 1; i >= 0 && latest[i]->end > word.start; --i) {
    if (turns[i].end > word.start)
      shared[turns[i].speaker] += std::min(turns[i].end, word.end) - std::max(turns[i].start, word.start);
  }
  // To the millisecond, so that rounding does not choose between two who both talk throughout.
  const auto milliseconds = [](const auto& entry) { return std::llround(1000 * entry.second); };
  if (!shared.empty()) return std::ranges::max_element(shared, {}, milliseconds)->first;
  const bool is_nearer_before =
      begun > 0 && (next == turns.end() || word.start - latest[begun - 1]->end <= next->start - word.end);
  return is_nearer_before ? latest[begun - 1]->speaker : next->speaker;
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

void Transcript::set_speakers(Diarization found) {
  turns = std::move(found.turns);
  speaker_names = std::move(found.names);
  std::ranges::stable_sort(turns, {}, &Turn::start);
  if (turns.empty()) return;
  std::vector<const Turn*> latest;
  latest.reserve(turns.size());
  for (const Turn& turn : turns)
    latest.push_back(!latest.empty() && latest.back()->end >= turn.end ? latest.back() : &turn);
  for (TimedWord& word : words) word.speaker = speaker_of(word, turns, latest);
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
      for (int64_t i = spelt.first; i < spelt.end; ++i) {
        word.confidence *= std::exp(tokens[i].log_prob);
        word.log_prob += tokens[i].log_prob;
        word.labels.push_back(tokens[i].id);
      }
    }
    timed.push_back(std::move(word));
  }
  return timed;
}

}  // namespace ds
