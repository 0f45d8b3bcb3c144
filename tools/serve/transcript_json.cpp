#include "tools/serve/transcript_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/gzip.h"
#include "tools/client/cues.h"

namespace ds::serve {
namespace {

void add_speaker(Json& entry, int speaker, const dsengine::Transcript& transcript) {
  if (speaker >= 0) entry["speaker"] = speaker;
  if (const std::string name = transcript.name_of(speaker); !name.empty()) entry["speaker_name"] = name;
}

void add_voice(Json& entry, const dsengine::Word& word, const dsengine::Transcript& transcript) {
  add_speaker(entry, word.speaker, transcript);
  if (word.channel >= 0) entry["channel"] = word.channel;
}

void add_search_details(Json& segment, std::span<const dsengine::Word> words) {
  std::vector<int32_t> tokens;
  double log_prob = 0;
  for (const dsengine::Word& word : words) {
    tokens.insert(tokens.end(), word.tokens.begin(), word.tokens.end());
    log_prob += word.log_prob;
  }
  const std::string text = cli::text_of(words);
  segment["seek"] = std::llround(100 * words[0].piece_start);
  segment["tokens"] = tokens;
  segment["temperature"] = words[0].temperature;
  segment["avg_logprob"] = log_prob / static_cast<double>(std::max<size_t>(tokens.size(), 1));
  segment["compression_ratio"] = static_cast<double>(text.size()) / static_cast<double>(compressed_size(text));
  segment["no_speech_prob"] = words[0].no_speech;
}

// A known voice's name, or else A, B and so on, as OpenAI has them.
std::string label_of(int speaker, const dsengine::Transcript& transcript) {
  constexpr int kLetters = 26;
  if (speaker < 0) return "unknown";
  std::string label = transcript.name_of(speaker);
  if (!label.empty()) return label;
  for (int rest = speaker + 1; rest > 0; rest = (rest - 1) / kLetters)
    label.insert(label.begin(), static_cast<char>('A' + (rest - 1) % kLetters));
  while (std::ranges::count(transcript.speaker_names, label) > 0) label += " (unknown)";
  return label;
}

}  // namespace

Json json_words(const dsengine::Transcript& transcript) {
  Json words = Json::array();
  for (const dsengine::Word& word : transcript.words) {
    words.push_back({{"word", word.text},
                     {"start", to_thousandths(word.start)},
                     {"end", to_thousandths(word.end)},
                     {"confidence", to_thousandths(word.confidence)}});
    add_voice(words.back(), word, transcript);
  }
  return words;
}

Json json_turns(const dsengine::Transcript& transcript) {
  Json turns = Json::array();
  for (const dsengine::Turn& turn : transcript.turns) {
    Json& entry = turns.emplace_back();
    add_speaker(entry, turn.speaker, transcript);
    entry["start"] = to_thousandths(turn.start);
    entry["end"] = to_thousandths(turn.end);
  }
  return turns;
}

Json json_segments(const dsengine::Transcript& transcript, double seconds, bool every_field) {
  Json segments = Json::array();
  for (const cli::Cue& cue : cli::cues_of(transcript.words, seconds)) {
    segments.push_back({{"id", segments.size()},
                        {"start", static_cast<double>(cue.start_ms) / 1000},
                        {"end", static_cast<double>(cue.end_ms) / 1000},
                        {"text", cli::text_of(cue.words)}});
    add_voice(segments.back(), cue.words.front(), transcript);
    if (every_field) add_search_details(segments.back(), cue.words);
  }
  return segments;
}

Json json_speaker_segments(const dsengine::Transcript& transcript) {
  Json segments = Json::array();
  for (const auto run : cli::runs_of(transcript.words, cli::kPauseBetweenCuesSeconds)) {
    segments.push_back({{"type", "transcript.text.segment"},
                        {"id", fmt::format("seg_{}", segments.size())},
                        {"start", to_thousandths(run.front().start)},
                        {"end", to_thousandths(run.back().end)},
                        {"text", cli::text_of(run)},
                        {"speaker", label_of(run.front().speaker, transcript)}});
  }
  return segments;
}

}  // namespace ds::serve
