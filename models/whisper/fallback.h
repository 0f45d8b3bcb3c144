// Reads windows, and reads again those whose text cannot be trusted. docs/transcribing.md has the rules.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/window_search.h"

namespace ds::whisper {

// What the user asks of every window.
struct Request {
  DecodeOptions options;
  int32_t language = kNoToken;
  Whisper::Task task = Whisper::Task::transcribe;
  std::vector<int32_t> prompt;

  bool falls_back() const { return options.prompting.fallback && options.greedy_steps == 0 && !options.runs_to_limit; }
};

// One for each of the `windows`, which are rising sequences of the sources. Where nobody speaks, the text is empty.
std::vector<Reading> read_with_fallback(Context& ctx, const Parts& parts, const Sources& sources,
                                        const Request& request, std::span<const int32_t> windows,
                                        std::span<const Impression> impressions);

}  // namespace ds::whisper
