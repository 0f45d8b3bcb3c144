#include "tools/serve/answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "tools/client/cues.h"
#include "tools/client/formats.h"
#include "tools/client/voices.h"
#include "tools/serve/refusal.h"

namespace ds::serve {
namespace {

using dsengine::Transcript;
using Json = nlohmann::ordered_json;

// A message may quote bytes that are not UTF-8.
Answer json_answer(const Json& json) { return {json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'}; }

double to_thousandths(double value) { return std::round(value * 1000) / 1000; }

void add_speaker(Json& entry, int speaker, const Transcript& transcript) {
  if (speaker >= 0) entry["speaker"] = speaker;
  if (const std::string name = transcript.name_of(speaker); !name.empty()) entry["speaker_name"] = name;
}

Json json_words(const Transcript& transcript) {
  Json words = Json::array();
  for (const dsengine::Word& word : transcript.words) {
    words.push_back({{"word", word.text},
                     {"start", to_thousandths(word.start)},
                     {"end", to_thousandths(word.end)},
                     {"confidence", to_thousandths(word.confidence)}});
    add_speaker(words.back(), word.speaker, transcript);
    if (word.channel >= 0) words.back()["channel"] = word.channel;
  }
  return words;
}

Json json_segments(const Transcript& transcript, double seconds) {
  Json segments = Json::array();
  for (const cli::Cue& cue : cli::cues_of(transcript.words, seconds)) {
    segments.push_back({{"id", segments.size()},
                        {"start", static_cast<double>(cue.start_ms) / 1000},
                        {"end", static_cast<double>(cue.end_ms) / 1000},
                        {"text", cli::text_of(cue.words)}});
    add_speaker(segments.back(), cue.words.front().speaker, transcript);
    if (const int channel = cue.words.front().channel; channel >= 0) segments.back()["channel"] = channel;
  }
  return segments;
}

// OpenAI's is the text alone, which has no place for speakers.
Answer brief_answer(const Transcript& transcript, double seconds) {
  Json body = {{"text", transcript.text}};
  if (cli::has_speakers(transcript)) body["segments"] = json_segments(transcript, seconds);
  return json_answer(body);
}

Answer text_answer(const Transcript& transcript) {
  return {cli::has_speakers(transcript) ? cli::formatted(cli::Format::text, transcript, {}) : transcript.text + '\n',
          "text/plain; charset=utf-8"};
}

Answer verbose_answer(const Transcript& transcript, double seconds, const std::string& task) {
  return json_answer({{"task", task},
                      {"language", transcript.language.empty() ? "unknown" : transcript.language},
                      {"duration", to_thousandths(seconds)},
                      {"text", transcript.text},
                      {"words", json_words(transcript)},
                      {"segments", json_segments(transcript, seconds)}});
}

std::string fields_beside(const Upload& upload, const std::set<std::string>& known) {
  std::set<std::string> others;
  for (const auto& field : upload.fields) {
    // They go into a header.
    const bool is_plain =
        std::all_of(field.first.begin(), field.first.end(), [](char c) { return c > ' ' && c <= '~'; });
    if (!known.contains(field.first)) others.insert(is_plain ? field.first.substr(0, 64) : "?");
  }
  return fmt::format("{}", fmt::join(others, ", "));
}

}  // namespace

Plan plan_transcribe(const Upload& upload, const ServeOptions& /*options*/) {
  const auto answer = [](const Transcript& transcript, double seconds) {
    Json texts = Json::array({transcript.text});
    for (size_t i = 1; i < transcript.hypotheses.size(); ++i) texts.push_back(transcript.hypotheses[i].text);
    Json body = {{"status", "OK"},
                 {"transcription", Json::array({texts})},
                 {"duration", to_thousandths(seconds)},
                 {"words", json_words(transcript)}};
    if (transcript.capped) body["capped"] = true;
    return json_answer(body);
  };
  return {answer, fields_beside(upload, {})};
}

Plan plan_openai_transcription(const Upload& upload, const ServeOptions& options) {
  if (upload.field("stream") == "true") throw Refusal(400, "stream=true is not supported");
  const std::string format = upload.field("response_format", "json");
  if (format != "json" && format != "verbose_json" && format != "text" && format != "srt" && format != "vtt")
    throw Refusal(400, fmt::format("response_format must be json, verbose_json, text, srt or vtt, not {:.40}", format));
  const auto answer = [format, task = options.task](const Transcript& transcript, double seconds) -> Answer {
    if (format == "json") return brief_answer(transcript, seconds);
    if (format == "verbose_json") return verbose_answer(transcript, seconds, task);
    if (format == "text") return text_answer(transcript);
    return {cli::formatted(format == "srt" ? cli::Format::srt : cli::Format::vtt, transcript, {.seconds = seconds}),
            format == "srt" ? "text/plain; charset=utf-8" : "text/vtt; charset=utf-8"};
  };
  // Its clients must name a model, and verbose_json always has both granularities.
  return {answer, fields_beside(upload, {"model", "response_format", "stream", "timestamp_granularities[]"})};
}

Plan plan_diarize(const Upload& upload, const ServeOptions& /*options*/) {
  const auto answer = [](const Transcript& transcript, double seconds) {
    Json turns = Json::array();
    for (const dsengine::Turn& turn : transcript.turns) {
      Json& entry = turns.emplace_back();
      add_speaker(entry, turn.speaker, transcript);
      entry["start"] = to_thousandths(turn.start);
      entry["end"] = to_thousandths(turn.end);
    }
    return json_answer({{"status", "OK"}, {"duration", to_thousandths(seconds)}, {"turns", turns}});
  };
  return {answer, fields_beside(upload, {})};
}

Answer error_answer(const std::string& path, int status, const std::string& message) {
  if (!path.starts_with("/v1/")) return json_answer({{"status", "error"}, {"message", message}});
  const char* type = status >= 500 ? "server_error" : status == 429 ? "rate_limit_error" : "invalid_request_error";
  return json_answer({{"error", {{"message", message}, {"type", type}, {"param", nullptr}, {"code", nullptr}}}});
}

}  // namespace ds::serve
