// A file that holds the transcript of one recording: plain text, or subtitles.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "common/text_file.h"

namespace ds::data {

// What follows a recording's stem in the name of such a file. The earlier are preferred.
constexpr std::array<std::string_view, 9> kTranscriptEndings = {".txt", ".TXT", ".txt.gz", ".lab", ".normalized.txt",
                                                                ".srt", ".SRT", ".vtt",    ".VTT"};

// `stem` with the first of those endings that makes it a file, or else with .txt.
std::filesystem::path transcript_named(const std::filesystem::path& stem);

// Throws, naming the file and the line, if it is not.
void require_utf8(std::string_view name, std::string_view text);

// All its text; but of SRT and WebVTT, which are known by their content, only the cues' text, without markup. Throws
// if it cannot be read, is not UTF-8 or is over 8 MiB.
std::string read_transcript(const std::filesystem::path& path);
std::string read_transcript(TextStream& file);

}  // namespace ds::data
