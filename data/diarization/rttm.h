// NIST's two formats: RTTM for who spoke when, and UEM for what to score.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "data/diarization/turns.h"

namespace ds::data {

// The lines of one channel of one recording.
template <class Item>
struct Track {
  std::string recording, channel;
  int64_t line = 0;  // its first
  std::vector<Item> items;
};

// Whether a file's text starts as RTTM does, even if that line is malformed further on.
bool looks_like_rttm(std::string_view text);

// In order of first mention. Comments and RTTM's other line types are passed over. `name` is for messages: a malformed
// line is an error that names it.
std::vector<Track<Turn>> parse_rttm(std::string_view name, std::string_view text);
std::vector<Track<Turn>> read_rttm(const std::filesystem::path& path);
std::vector<Track<Interval>> read_uem(const std::filesystem::path& path);

}  // namespace ds::data
