// A transcript in stretches that can be read as subtitles.
#pragma once

#include <cstdint>
#include <dsengine/dsengine.hpp>
#include <span>
#include <string>
#include <vector>

namespace ds::cli {

constexpr double kPauseBetweenCuesSeconds = 0.8;

struct Cue {
  int64_t start_ms = 0, end_ms = 0;
  std::span<const dsengine::Word> words;  // at least one, and all of one voice

  // One or two, about as wide as each other.
  std::vector<std::string> lines() const;
};

// In order. Each lasts some time, and overlaps no other of its channel. They refer to `words`, of a recording of
// `seconds`.
std::vector<Cue> cues_of(std::span<const dsengine::Word> words, double seconds);

inline bool same_voice(const dsengine::Word& a, const dsengine::Word& b) {
  return a.speaker == b.speaker && a.channel == b.channel;
}

// The words in runs of one voice, each of which also ends at a pause of `pause_seconds`.
std::vector<std::span<const dsengine::Word>> runs_of(std::span<const dsengine::Word> words, double pause_seconds);

std::string text_of(std::span<const dsengine::Word> words);

}  // namespace ds::cli
