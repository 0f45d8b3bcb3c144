// NIST's two formats: RTTM for who spoke when, and UEM for what to score.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "data/diarization/turns.h"

namespace ds::data {

// The lines of one channel of one recording.
template <class Item>
struct Track {
  std::string recording, channel;
  std::string file;
  int64_t line = 0;  // its first
  std::vector<Item> items;
};

// Whether a file's text starts as RTTM does, even if that line is malformed further on.
bool looks_like_rttm(std::string_view text);

// In order of first mention. Comments and RTTM's other line types are passed over, with a warning for those that
// md-eval would not score. `name` is for messages: a malformed line is an error that names it. A timed
// transcript may stand in for RTTM, and is of the recording that it is named after.
std::vector<Track<Turn>> parse_rttm(std::string_view name, std::string_view text, const Warn& warn = nullptr);
std::vector<Track<Turn>> read_rttm(const std::filesystem::path& path, const Warn& warn = nullptr);
std::vector<Track<Interval>> read_uem(const std::filesystem::path& path);

// Any number of UEM files as one.
struct Uem {
  std::string name;  // for messages
  std::vector<Track<Interval>> tracks;

  static Uem read(const std::vector<std::string>& paths);
};

// Throws, naming both, if two files have turns of one recording: one is then likely a copy, or a system's output.
void require_one_file_each(std::span<const Track<Turn>> tracks);

}  // namespace ds::data
