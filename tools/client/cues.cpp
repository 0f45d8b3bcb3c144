#include "tools/client/cues.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/strings.h"

namespace ds::cli {
namespace {

using WordSpan = std::span<const dsengine::Word>;

constexpr int64_t kLineColumns = 42;
constexpr double kLongestCueSeconds = 7;
// A cue outlasts its words where there is room, to give time to read it.
constexpr int64_t kLingerMs = 300, kShortestCueMs = 1000;

// Characters from U+3000 on, such as Chinese ones, are twice as wide.
int64_t columns_of(WordSpan words) {
  int64_t columns = 0;
  for (const unsigned char byte : text_of(words))
    columns += !starts_character(static_cast<char>(byte)) ? 0 : byte >= 0xE3 ? 2 : 1;
  return columns;
}

// How many of the words go on the first line.
size_t first_line_of(WordSpan words) {
  if (columns_of(words) <= kLineColumns) return words.size();
  const auto wider = [&](size_t count) {
    return std::max(columns_of(words.first(count)), columns_of(words.subspan(count)));
  };
  size_t best = 1;
  for (size_t count = 2; count < words.size(); ++count) best = wider(count) < wider(best) ? count : best;
  return best;
}

// Whether the last of the words may join the cue of the others.
bool make_one_cue(WordSpan words) {
  const dsengine::Word &last = words.back(), &before = words[words.size() - 2];
  if (!same_voice(last, before) || last.start - before.end >= kPauseBetweenCuesSeconds) return false;
  if (last.end - words.front().start > kLongestCueSeconds) return false;
  const size_t first = first_line_of(words);
  return columns_of(words.first(first)) <= kLineColumns && columns_of(words.subspan(first)) <= kLineColumns;
}

int64_t milliseconds(double seconds) { return std::llround(1000 * seconds); }

}  // namespace

std::vector<WordSpan> runs_of(WordSpan words, double pause_seconds) {
  std::vector<WordSpan> runs;
  while (!words.empty()) {
    size_t count = 1;
    while (count < words.size() && same_voice(words[count], words[0]) &&
           words[count].start - words[count - 1].end < pause_seconds)
      ++count;
    runs.push_back(words.first(count));
    words = words.subspan(count);
  }
  return runs;
}

std::string text_of(WordSpan words) {
  std::string text;
  for (const dsengine::Word& word : words) text += text.empty() || word.joins_previous ? word.text : ' ' + word.text;
  return text;
}

std::vector<std::string> Cue::lines() const {
  const size_t first = first_line_of(words);
  if (first == words.size()) return {text_of(words)};
  return {text_of(words.first(first)), text_of(words.subspan(first))};
}

std::vector<Cue> cues_of(WordSpan words, double seconds) {
  std::vector<Cue> cues;
  std::map<int, int64_t> channel_ends;
  while (!words.empty()) {
    size_t count = 1;
    while (count < words.size() && make_one_cue(words.first(count + 1))) ++count;
    const int channel = words.front().channel;
    const int64_t start = std::max(milliseconds(words.front().start), channel_ends[channel]);
    const int64_t wanted = std::max(milliseconds(words[count - 1].end) + kLingerMs, start + kShortestCueMs);
    const WordSpan rest = words.subspan(count);
    const auto next = std::find_if(rest.begin(), rest.end(), [&](const auto& word) { return word.channel == channel; });
    const int64_t latest = milliseconds(next != rest.end() ? next->start : seconds);
    channel_ends[channel] = std::max(std::min(wanted, latest), start + 1);
    cues.push_back({start, channel_ends[channel], words.first(count)});
    words = words.subspan(count);
  }
  std::stable_sort(cues.begin(), cues.end(), [](const Cue& a, const Cue& b) { return a.start_ms < b.start_ms; });
  return cues;
}

}  // namespace ds::cli
