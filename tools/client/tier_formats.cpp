#include "tools/client/tier_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "data/text/unicode.h"
#include "tools/cli/console.h"
#include "tools/client/cues.h"
#include "tools/client/voices.h"

namespace ds::cli {
namespace {

struct Stretch {
  int64_t start_ms = 0, end_ms = 0;
  std::string text;
};

// Within a tier, each stretch lasts some time and overlaps no other, as both programs demand.
struct VoiceTiers {
  std::string voice;
  std::vector<Stretch> utterances, words;

  std::string name() const { return voice.empty() ? "speech" : voice; }
  std::string words_name() const { return voice.empty() ? "words" : voice + " - words"; }
};

// A word that has no time of its own shares that of its neighbour.
void add_words(const Cue& cue, std::vector<Stretch>& stretches) {
  int64_t from = cue.start_ms;
  for (size_t first = 0, next = 1; first < cue.words.size(); first = next++) {
    const int64_t start = std::clamp<int64_t>(std::llround(1000 * cue.words[first].start), from, cue.end_ms - 1);
    from = std::clamp<int64_t>(std::llround(1000 * cue.words[first].end), start + 1, cue.end_ms);
    while (next < cue.words.size() && (from == cue.end_ms || std::llround(1000 * cue.words[next].end) <= from)) ++next;
    stretches.push_back({start, from, text_of(cue.words.subspan(first, next - first))});
  }
}

std::vector<VoiceTiers> tiers_of(const dsengine::Transcript& transcript, double seconds) {
  const Voices voices(transcript);
  std::map<std::pair<int, int>, VoiceTiers> by_voice;
  std::map<std::string, int> number_of;  // speakers of one name are one person, and a tier's name must be its own
  for (const Cue& cue : cues_of(transcript.words, seconds)) {
    const dsengine::Word& first = cue.words.front();
    const auto& [voice, speaker] = *number_of.try_emplace(voices.of(first), first.speaker).first;
    VoiceTiers& tiers = by_voice[{first.channel, speaker}];
    tiers.voice = voice;
    tiers.utterances.push_back({cue.start_ms, cue.end_ms, text_of(cue.words)});
    add_words(cue, tiers.words);
  }
  std::vector<VoiceTiers> all(by_voice.empty() ? 1 : 0);
  for (auto& [voice, tiers] : by_voice) all.push_back(std::move(tiers));
  return all;
}

std::string praat_seconds(int64_t ms) { return fmt::format("{}.{:03}", ms / 1000, ms % 1000); }

std::string praat_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : printable(text)) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// Its intervals leave no gap.
std::string praat_tier(int number, const std::string& name, const std::vector<Stretch>& stretches, int64_t end_ms) {
  std::string intervals;
  int64_t count = 0, reached = 0;
  const auto add_until = [&](int64_t until, std::string_view text) {
    if (until == reached) return;
    intervals +=
        fmt::format("        intervals [{}]:\n            xmin = {}\n            xmax = {}\n            text = {}\n",
                    ++count, praat_seconds(reached), praat_seconds(until), praat_quoted(text));
    reached = until;
  };
  for (const Stretch& stretch : stretches) {
    add_until(stretch.start_ms, "");
    add_until(stretch.end_ms, stretch.text);
  }
  add_until(end_ms, "");
  return fmt::format(
      "    item [{}]:\n        class = \"IntervalTier\"\n        name = {}\n        xmin = 0\n        xmax = {}\n"
      "        intervals: size = {}\n{}",
      number, praat_quoted(name), praat_seconds(end_ms), count, intervals);
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : printable(data::as_valid_utf8(text))) {
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
    // XML has no way to write these two.
    if (escaped.ends_with("\uFFFE") || escaped.ends_with("\uFFFF")) escaped.replace(escaped.size() - 3, 3, "\uFFFD");
  }
  return escaped;
}

std::string elan_media(const std::string& file) {
  std::error_code unreachable;
  if (!std::filesystem::is_regular_file(file, unreachable)) return "";
  const std::filesystem::path path = std::filesystem::absolute(file, unreachable).lexically_normal();
  return fmt::format("    <MEDIA_DESCRIPTOR MEDIA_URL=\"file://{}\" MIME_TYPE=\"{}\"/>\n", xml_escaped(path.string()),
                     path.extension() == ".wav" ? "audio/x-wav" : "unknown");
}

class ElanBody {
 public:
  void add_tier(const std::string& attributes, const std::vector<Stretch>& stretches) {
    tiers_ += fmt::format("  <TIER {}>\n", attributes);
    for (const Stretch& stretch : stretches) {
      const size_t number = slots_.size() / 2 + 1;
      slots_.insert(slots_.end(), {{stretch.start_ms, 2 * number - 1}, {stretch.end_ms, 2 * number}});
      tiers_ += fmt::format(
          "    <ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID=\"a{}\" TIME_SLOT_REF1=\"ts{}\" TIME_SLOT_REF2=\"ts{}\">"
          "<ANNOTATION_VALUE>{}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>\n",
          number, 2 * number - 1, 2 * number, xml_escaped(stretch.text));
    }
    tiers_ += "  </TIER>\n";
  }

  size_t annotations() const { return slots_.size() / 2; }

  std::string text() {
    std::ranges::sort(slots_);
    std::string order;
    for (const auto& [ms, number] : slots_)
      order += fmt::format("    <TIME_SLOT TIME_SLOT_ID=\"ts{}\" TIME_VALUE=\"{}\"/>\n", number, ms);
    return fmt::format("  <TIME_ORDER>\n{}  </TIME_ORDER>\n{}", order, tiers_);
  }

 private:
  std::vector<std::pair<int64_t, size_t>> slots_;  // each a time and its number
  std::string tiers_;
};

}  // namespace

std::string as_textgrid(const dsengine::Transcript& transcript, const Recorded& recording) {
  const std::vector<VoiceTiers> voices = tiers_of(transcript, recording.seconds);
  int64_t end_ms = std::max<int64_t>(std::llround(1000 * recording.seconds), 1);
  for (const VoiceTiers& voice : voices) {
    if (!voice.utterances.empty()) end_ms = std::max(end_ms, voice.utterances.back().end_ms);
  }
  std::string text = fmt::format(
      "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\nxmin = 0\nxmax = {}\ntiers? <exists>\nsize = {}\n"
      "item []:\n",
      praat_seconds(end_ms), 2 * voices.size());
  int number = 0;
  for (const VoiceTiers& voice : voices) {
    text += praat_tier(++number, voice.name(), voice.utterances, end_ms);
    text += praat_tier(++number, voice.words_name(), voice.words, end_ms);
  }
  return text;
}

std::string as_elan(const dsengine::Transcript& transcript, const Recorded& recording) {
  ElanBody body;
  for (const VoiceTiers& voice : tiers_of(transcript, recording.seconds)) {
    const std::string name = xml_escaped(voice.name());
    const std::string who = voice.voice.empty() ? "" : fmt::format(R"( PARTICIPANT="{}")", name);
    body.add_tier(fmt::format(R"(TIER_ID="{}" LINGUISTIC_TYPE_REF="utterance"{})", name, who), voice.utterances);
    body.add_tier(fmt::format(R"(TIER_ID="{}" LINGUISTIC_TYPE_REF="word" PARENT_REF="{}"{})",
                              xml_escaped(voice.words_name()), name, who),
                  voice.words);
  }
  // The date is required. A fixed one lets the same command write the same file.
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="dsengine" DATE="1970-01-01T00:00:00Z" FORMAT="2.8" VERSION="2.8"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv2.8.xsd">
  <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
{}    <PROPERTY NAME="lastUsedAnnotationId">{}</PROPERTY>
  </HEADER>
{}  <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="utterance" TIME_ALIGNABLE="true" GRAPHIC_REFERENCES="false"/>
  <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="word" TIME_ALIGNABLE="true" GRAPHIC_REFERENCES="false" CONSTRAINTS="Included_In"/>
  <CONSTRAINT STEREOTYPE="Included_In" DESCRIPTION="Within the parent annotation, with gaps allowed"/>
</ANNOTATION_DOCUMENT>
)",
                     elan_media(recording.file), body.annotations(), body.text());
}

}  // namespace ds::cli
