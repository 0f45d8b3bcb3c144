// The blocks of an SRT or WebVTT file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

struct Subtitle {
  int64_t line = 0;                  // of its times; 0 for text that comes before any
  std::optional<double> start, end;  // absent if they cannot be read
  std::vector<std::string> voices;   // of its <v> tags, each once
  std::vector<std::string> lines;    // without markup, and none empty
};

bool has_subtitles(std::string_view text);

// `text` is UTF-8. Where captions roll up, a line is given only by the first cue that shows it.
std::vector<Subtitle> parse_subtitles(std::string_view text);

}  // namespace ds::data
