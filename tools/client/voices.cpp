#include "tools/client/voices.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/text/unicode.h"

namespace ds::cli {

using dsengine::Word;

Voices::Voices(const dsengine::Transcript& transcript)
    : transcript_(transcript), names_channels_(std::ranges::any_of(transcript.words, [&](const Word& word) {
        return word.channel != transcript.words[0].channel;
      })) {}

std::string Voices::of(const Word& word) const {
  if (word.speaker < 0) return names_channels_ ? fmt::format("Channel {}", word.channel) : "";
  std::string who = data::as_valid_utf8(transcript_.name_of(word.speaker));
  if (who.empty()) {
    who = fmt::format("{} {}", names_channels_ ? "speaker" : "Speaker", word.speaker);
    // A known voice may itself be called "Speaker 1".
    while (std::ranges::count(transcript_.speaker_names, who) > 0) who += " (unknown)";
  }
  return names_channels_ ? fmt::format("Channel {}, {}", word.channel, who) : who;
}

bool has_speakers(const dsengine::Transcript& transcript) {
  return std::ranges::any_of(transcript.words, [](const Word& word) { return word.speaker >= 0; });
}

}  // namespace ds::cli
