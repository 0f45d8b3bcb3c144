#include "engine/infer/live_transcript.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "data/text/unicode.h"

namespace ds {

void LiveTranscript::settle(std::vector<Token> tokens) {
  if (tokens.empty()) return;
  stem_ = after_stem(with_frames(std::move(tokens)));
  std::vector<data::SpeltWord> words = data::words_of(labels_, ids_of(stem_));
  // The last word stays, with any that shares a label with it.
  int64_t count = std::ssize(words) - 1;
  while (count > 0 && words[count].first < words[count - 1].end) --count;
  if (count <= 0) return;
  const data::SpeltWord next = std::move(words[count]);
  words.resize(count);
  append_text(text_, std::span(stem_).first(next.first));
  append_words(words_, std::move(words), stem_, std::numeric_limits<double>::infinity());
  stem_.erase(stem_.begin(), stem_.begin() + next.first);
  stem_joins_previous_ = next.joins_previous;
}

std::vector<Token> LiveTranscript::after_stem(std::span<const Token> tokens) const {
  std::vector<Token> all = stem_;
  all.insert(all.end(), tokens.begin(), tokens.end());
  return all;
}

void LiveTranscript::append_text(std::string& text, std::span<const Token> tokens) const {
  if (!text.empty() && !stem_joins_previous_) text += ' ';
  text += data::normalize_text(labels_.decode(ids_of(tokens)));
}

void LiveTranscript::append_words(std::vector<TimedWord>& timed, std::vector<data::SpeltWord> words,
                                  std::span<const Token> tokens, double seconds) const {
  if (!words.empty()) words[0].joins_previous = stem_joins_previous_;
  const auto at = [&](int64_t frame) { return std::min(static_cast<double>(frame) * frame_seconds_, seconds); };
  const auto seconds_of = [&](int64_t frame) { return data::Interval{at(frame), at(frame + 1)}; };
  for (TimedWord& word : timed_words(std::move(words), tokens, seconds_of)) timed.push_back(std::move(word));
}

Transcript LiveTranscript::from_word(size_t first, const Hypothesis& open, double seconds) const {
  // The word before them keeps an open one from starting too early.
  const auto before = static_cast<ptrdiff_t>(first > 0 ? 1 : 0);
  Transcript transcript{.readings = {{"", open.score}},
                        .words = {words_.begin() + static_cast<ptrdiff_t>(first) - before, words_.end()}};
  const std::vector<Token> tokens = after_stem(with_frames(open.tokens));
  append_words(transcript.words, data::words_of(labels_, ids_of(tokens)), tokens, seconds);
  transcript.words.erase(transcript.words.begin(), transcript.words.begin() + before);
  std::string& text = transcript.readings[0].text;
  for (const TimedWord& word : transcript.words)
    text += text.empty() || word.joins_previous ? word.text : ' ' + word.text;
  return transcript;
}

Transcript LiveTranscript::followed_by(std::span<const Hypothesis> open, double seconds) const {
  Transcript transcript{.readings = {}, .words = from_word(0, open.front(), seconds).words};
  for (const Hypothesis& hypothesis : open) {
    transcript.readings.push_back({text_, hypothesis.score});
    append_text(transcript.readings.back().text, after_stem(hypothesis.tokens));
  }
  return transcript;
}

}  // namespace ds
