// A transcript as a file's text. docs/transcribing.md shows each format.
#pragma once

#include <dsengine/dsengine.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ds::cli {

enum class Format { text, json, srt, vtt, ctm, textgrid, eaf, stm, seglst };

// In the order of the enumerators.
std::vector<std::string> format_names();
// ".txt"
std::string extension_of(Format format);

struct Recorded {
  std::string file;  // for JSON and ELAN
  std::string id;    // for CTM, STM and SegLST; it holds no white space
  double seconds = 0;
};

// It ends with a newline, unless it is empty.
std::string formatted(Format format, const dsengine::Transcript& transcript, const Recorded& recording);
// In quotes, with U+FFFD for what is not UTF-8, as a file's name need not be.
std::string json_string(const std::string& text);
// What a stream has heard after so many seconds.
std::string partial_json_line(const std::string& settled, const std::string& text, double seconds);

}  // namespace ds::cli
