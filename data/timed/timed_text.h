// Transcripts with times: SRT, WebVTT, Praat's TextGrid and ELAN. docs/reference/data.md has the rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/text_file.h"

namespace ds::data {

// A subtitle, an interval of a tier or an annotation.
struct Cue {
  double start = 0, end = 0;  // in seconds
  std::string text;
  std::string speaker;  // empty if it is unknown, or if several speak
  int64_t line = 0;
  std::string problem;  // why its times cannot be used
};

// A recording that an ELAN file links to.
struct LinkedMedia {
  std::vector<std::string> paths;  // where it may be; a relative one starts from the transcript's folder
  double origin = 0;               // the second of it at which the transcript's times start
};

struct TimedText {
  std::vector<Cue> cues;  // only of speech, by their start; those of one speaker that have no problem do not overlap
  std::vector<LinkedMedia> media;
  std::vector<std::string> notes;  // for warnings, after the file's name
};

enum class TimedFormat { none, subtitles, textgrid, elan };

// By the start of a file's text.
TimedFormat timed_format_of(std::string_view opening);

// `name` is for messages. These throw, naming the line, if the file as a whole cannot be read.
TimedText parse_timed_text(std::string_view name, std::string_view text);
TimedText read_timed_text(const std::filesystem::path& path);
TimedText read_timed_text(TextStream& file);

// The same, with times that count from the start of `recording`.
TimedText timed_for(const std::filesystem::path& recording, TimedText text);

// "lines 4, 9 and 12", and a count in place of very many.
std::string named_lines(std::vector<int64_t> lines);

// The lines of the usable cues during which another speaker talks too.
std::vector<int64_t> lines_with_crosstalk(const std::vector<Cue>& cues);

}  // namespace ds::data
