// The forms in which conversations are listed. This only parses; Conversations opens the audio.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/diarization/conversations.h"

namespace ds::data {

struct ConversationRow {
  std::string id, audio;
  std::string channel;  // as written
  std::string file;     // where it is listed
  int64_t line = 0;
  Annotation annotation;
  std::string problem;  // why it cannot be used
};

// At least one row, or an error. A `uem` that is not null replaces the manifest's own.
std::vector<ConversationRow> read_conversation_manifest(const std::filesystem::path& path, const Uem* uem,
                                                        const Warn& warn, const Pipes* pipes = nullptr,
                                                        int threads = 1);

// Whether a manifest of any kind says in RTTM who spoke when.
bool comes_with_rttm(const std::filesystem::path& path);

}  // namespace ds::data
