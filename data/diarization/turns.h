// Who spoke when.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// Of the bits of a frame's mask, so many can stand for speakers.
constexpr int kMostMaskSpeakers = 31;

// In seconds.
struct Interval {
  double start = 0, end = 0;

  bool operator==(const Interval&) const = default;
};

struct Turn {
  std::string speaker;
  double start = 0, end = 0;  // in seconds

  bool operator==(const Turn&) const = default;
};

// Sorted, each once.
std::vector<std::string> speakers_of(std::span<const Turn> turns);

// The runs of frames in which bit k is set, as turns of the speaker `prefix` + k; by speaker and then by time.
std::vector<Turn> turns_of(std::span<const int32_t> masks, double frame_seconds, std::string_view prefix);

// `name` as one field of a line, as the readers give it back: in NFC, with "_" for white space.
std::string as_field(std::string_view name);

// A SPEAKER line for each turn, in their order, with times to the millisecond.
std::string as_rttm(std::string_view recording, std::span<const Turn> turns);

// From the first turn's start to the last one's end: what md-eval evaluates when it has no UEM.
Interval extent_of(std::span<const Turn> turns);

}  // namespace ds::data
