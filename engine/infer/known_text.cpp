#include "engine/infer/known_text.h"

#include <algorithm>
#include <utility>

#include "common/strings.h"

namespace ds {
namespace {

bool is_unspelt(const data::SpeltWord& word) { return word.first == word.end; }

// What parts two words goes with the first.
std::vector<int32_t> word_starts_of(std::span<const data::SpeltWord> words) {
  std::vector<int32_t> starts;
  for (const data::SpeltWord& word : words) {
    if (is_unspelt(word) || (!starts.empty() && word.first == starts.back())) continue;
    starts.push_back(starts.empty() ? 0 : static_cast<int32_t>(word.first));
  }
  return starts;
}

}  // namespace

KnownText::KnownText(const data::Labels& labels, std::string_view text, Warn warn)
    : spelt_(data::spell_loosely(labels, text)), warn_(warn ? std::move(warn) : [](const std::string&) {}) {
  const int64_t unspelt = std::ranges::count_if(spelt_.words, is_unspelt);
  if (unspelt == 0) return;
  if (unspelt == std::ssize(spelt_.words)) fail("the model's labels spell no part of the transcript");
  warn_(fmt::format("the model's labels spell no part of {}, such as \"{:.40}\"; each gets no length and confidence 0",
                    counted(unspelt, "word"), std::ranges::find_if(spelt_.words, is_unspelt)->text));
}

std::vector<TimedWord> KnownText::timed(const TextAligner& heard,
                                        const std::function<data::Interval(int64_t frame)>& seconds_of,
                                        std::string_view recording) const {
  if (spelt_.words.empty()) return {};
  const std::optional<PlacedText> placed = heard.place(spelt_.ids, word_starts_of(spelt_.words));
  if (!placed) {
    fail(
        "the transcript of {} does not fit {}: the model hears almost none of it there. Check that they belong "
        "together, and that the model can transcribe this recording",
        counted(std::ssize(spelt_.words), "word"), recording);
  }
  const std::vector<Token>& tokens = placed->tokens;
  std::vector<data::SpeltWord> words = spelt_.words;
  std::vector<size_t> unheard;
  for (size_t i = 0; i < words.size(); ++i) {
    if (is_unspelt(words[i]) || (tokens[words[i].first].has_frames() && tokens[words[i].end - 1].has_frames()))
      continue;
    words[i].end = words[i].first;
    unheard.push_back(i);
  }
  std::vector<TimedWord> timed = timed_words(std::move(words), tokens, seconds_of);

  if (!unheard.empty()) {
    const TimedWord& first = timed[unheard[0]];
    warn_(fmt::format(
        "{} lacks {} of the transcript, starting with \"{:.40}\" at {:.1f} s; each gets no length and confidence 0",
        recording, counted(std::ssize(unheard), "word"), first.text, first.start));
  }
  std::vector<data::Interval> unwritten;
  unwritten.reserve(placed->unwritten.size());
  for (const auto [first, end] : placed->unwritten)
    unwritten.push_back({seconds_of(first).start, seconds_of(end - 1).end});
  if (!unwritten.empty()) {
    const data::Interval longest =
        std::ranges::max(unwritten, {}, [](const data::Interval& stretch) { return stretch.end - stretch.start; });
    warn_(fmt::format("the transcript leaves out speech in {} of {}, the longest from {:.1f} to {:.1f} s",
                      counted(std::ssize(unwritten), "part"), recording, longest.start, longest.end));
  }
  return timed;
}

}  // namespace ds
