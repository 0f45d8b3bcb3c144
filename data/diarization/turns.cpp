#include "data/diarization/turns.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/rounding.h"
#include "data/text/unicode.h"

namespace ds::data {

std::vector<std::string> speakers_of(std::span<const Turn> turns) {
  std::set<std::string> speakers;
  for (const Turn& turn : turns) speakers.insert(turn.speaker);
  return {speakers.begin(), speakers.end()};
}

std::vector<Turn> turns_of(std::span<const int32_t> masks, double frame_seconds, std::string_view prefix) {
  const auto seconds = [&](auto frame) { return static_cast<double>(frame - masks.begin()) * frame_seconds; };
  std::vector<Turn> turns;
  for (int speaker = 0; speaker < kMostMaskSpeakers; ++speaker) {
    const auto talks = [speaker](int32_t mask) { return (mask >> speaker & 1) != 0; };
    for (auto first = std::find_if(masks.begin(), masks.end(), talks); first != masks.end();) {
      const auto last = std::find_if_not(first, masks.end(), talks);
      turns.push_back({fmt::format("{}{}", prefix, speaker), seconds(first), seconds(last)});
      first = std::find_if(last, masks.end(), talks);
    }
  }
  return turns;
}

std::string as_field(std::string_view name) {
  const auto joined = [](std::string text) {
    std::replace_if(
        text.begin(), text.end(), [](unsigned char c) { return c <= ' '; }, '_');
    return text;
  };
  if (!is_utf8(name)) return joined(std::string(name));
  // The brackets keep white space at either end from being trimmed.
  const std::string field = joined(normalize_text(joined(fmt::format("[{}]", name))));
  return field.substr(1, field.size() - 2);
}

std::string as_rttm(std::string_view recording, std::span<const Turn> turns) {
  const std::string id = as_field(recording);
  std::string text;
  for (const Turn& turn : turns) {
    text += fmt::format("SPEAKER {} 1 {:.3f} {:.3f} <NA> <NA> {} <NA> <NA>\n", id, to_thousandths(turn.start),
                        to_thousandths(turn.end) - to_thousandths(turn.start), as_field(turn.speaker));
  }
  return text;
}

Interval extent_of(std::span<const Turn> turns) {
  if (turns.empty()) return {};
  Interval extent{turns.front().start, turns.front().end};
  for (const Turn& turn : turns) extent = {std::min(extent.start, turn.start), std::max(extent.end, turn.end)};
  return extent;
}

}  // namespace ds::data
