#include "tools/client/formats.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/cli/console.h"
#include "tools/client/cues.h"
#include "tools/client/scoring_formats.h"
#include "tools/client/tier_formats.h"
#include "tools/client/voices.h"

namespace ds::cli {
namespace {

using dsengine::Transcript;
using dsengine::Word;

// A line for each turn.
std::string as_plain_text(const Transcript& transcript) {
  const Voices voices(transcript);
  if (transcript.words.empty() || voices.of(transcript.words.front()).empty()) return printable(transcript.text) + '\n';
  std::string text;
  for (const std::span<const Word> turn : runs_of(transcript.words, INFINITY))
    text += fmt::format("{}: {}\n", printable(voices.of(turn.front())), printable(text_of(turn)));
  return text;
}

// Written as it goes, since a tree of hours of words would take more memory than the network does.
std::string as_json_line(const Transcript& transcript, const Recorded& recording) {
  std::string line = fmt::format(R"({{"file":{},"duration":{:.3f},"text":{},"words":[)", json_string(recording.file),
                                 recording.seconds, json_string(transcript.text));
  const auto comma = [&] { return line.back() == '[' ? "" : ","; };
  for (const Word& word : transcript.words) {
    const std::string name = transcript.name_of(word.speaker);
    line += fmt::format(R"({}{{"word":{},"start":{:.3f},"end":{:.3f},"confidence":{:.3f}{}{}{}}})", comma(),
                        json_string(word.text), word.start, word.end, word.confidence,
                        word.speaker < 0 ? "" : fmt::format(R"(,"speaker":{})", word.speaker),
                        name.empty() ? "" : fmt::format(R"(,"speaker_name":{})", json_string(name)),
                        word.channel < 0 ? "" : fmt::format(R"(,"channel":{})", word.channel));
  }
  line += ']';
  if (!transcript.language.empty()) line += R"(,"language":)" + json_string(transcript.language);
  if (transcript.hypotheses.size() > 1) {
    line += R"(,"nbest":[)";
    for (const dsengine::Hypothesis& hypothesis : transcript.hypotheses) {
      line += fmt::format(R"({}{{"text":{},"score":{}}})", comma(), json_string(hypothesis.text),
                          nlohmann::json(hypothesis.score).dump());
    }
    line += ']';
  }
  return line + (transcript.capped ? ",\"capped\":true}\n" : "}\n");
}

std::string cue_times(const Cue& cue, char point) {
  const auto clock = [point](int64_t ms) {
    return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, point, ms % 1000);
  };
  return fmt::format("{} --> {}\n", clock(cue.start_ms), clock(cue.end_ms));
}

// SRT has no escapes, but an unseen word joiner keeps a player from taking text for a tag or for a cue's times.
std::string srt_escaped(std::string_view line) {
  constexpr std::string_view kWordJoiner = "\u2060";
  std::string text;
  for (const char c : printable(line)) {
    if (c == '>' && text.ends_with("--")) text += kWordJoiner;
    text += c;
    if (c == '<' || c == '{') text += kWordJoiner;
  }
  return text;
}

std::string vtt_escaped(std::string_view line) {
  std::string text;
  for (const char c : printable(line))
    text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return text;
}

std::string as_subtitles(Format format, const Transcript& transcript, const Recorded& recording) {
  const bool srt = format == Format::srt;
  std::string text = srt ? "" : "WEBVTT\n\n";
  const Voices voices(transcript);
  int64_t number = 0;
  for (const Cue& cue : cues_of(transcript.words, recording.seconds)) {
    text += srt ? fmt::format("{}\n{}", ++number, cue_times(cue, ',')) : cue_times(cue, '.');
    if (const std::string voice = voices.of(cue.words.front()); !voice.empty())
      text += srt ? fmt::format("[{}] ", srt_escaped(voice)) : fmt::format("<v {}>", vtt_escaped(voice));
    for (const std::string& line : cue.lines()) text += (srt ? srt_escaped(line) : vtt_escaped(line)) + '\n';
    text += '\n';
  }
  return text;
}

}  // namespace

std::vector<std::string> format_names() {
  return {"text", "json", "srt", "vtt", "ctm", "textgrid", "eaf", "stm", "seglst"};
}

std::string extension_of(Format format) {
  if (format == Format::textgrid) return ".TextGrid";
  if (format == Format::seglst) return ".seglst.json";
  return format == Format::text ? ".txt" : '.' + format_names()[static_cast<size_t>(format)];
}

std::string formatted(Format format, const Transcript& transcript, const Recorded& recording) {
  if (format == Format::text) return as_plain_text(transcript);
  if (format == Format::json) return as_json_line(transcript, recording);
  if (format == Format::ctm) return as_ctm(transcript, recording);
  if (format == Format::stm) return as_stm(transcript, recording);
  if (format == Format::seglst) return as_seglst(seglst_segments(transcript, recording));
  if (format == Format::textgrid) return as_textgrid(transcript, recording);
  if (format == Format::eaf) return as_elan(transcript, recording);
  return as_subtitles(format, transcript, recording);
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string partial_json_line(const std::string& settled, const std::string& text, double seconds) {
  return fmt::format(R"({{"seconds":{:.3f},{}"partial":{}}})", seconds,
                     settled.empty() ? "" : R"("settled":)" + json_string(settled) + ',', json_string(text)) +
         '\n';
}

}  // namespace ds::cli
