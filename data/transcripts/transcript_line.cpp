#include "data/transcripts/transcript_line.h"

#include <algorithm>
#include <charconv>

#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/kaldi/table.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// Takes `label` and a number off the front of the text, or else nothing.
std::optional<uint16_t> take_numbered(std::string_view label, std::string_view& text) {
  if (!text.starts_with(label)) return std::nullopt;
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data() + label.size(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

}  // namespace

std::vector<TranscriptLine> unparsed_lines(const TranscriptSource& source) {
  std::vector<TranscriptLine> lines;
  int64_t number = 0;
  for (const std::string_view raw : split(source.text, '\n')) {
    ++number;
    if (!is_utf8(raw)) fail("{} line {}: the text is not UTF-8; save the file in that encoding", source.path, number);
    if (std::string line = normalize_text(raw); !line.empty())
      lines.push_back({.text = std::move(line), .line = number});
  }
  return lines;
}

bool is_sclite_comment(std::string_view line) { return line.starts_with(";;") || line.starts_with("**"); }

bool looks_like_id(std::string_view field) {
  const auto joins_letter = [](char sign, char next) {
    return std::string_view("_/\\#=@>").find(sign) != std::string_view::npos && next != '.' && next != ',';
  };
  return field.find_first_of("0123456789") != std::string_view::npos ||
         std::adjacent_find(field.begin(), field.end(), joins_letter) != field.end() || names_audio(field);
}

std::string_view trn_speaker_of(std::string_view id) {
  const size_t end = std::min(id.find('-') != std::string_view::npos ? id.find('-') : id.find('_'), id.size());
  return id.substr(0, end == id.size() ? 0 : end);
}

TranscriptLine parse_kaldi_line(std::string_view line) {
  const std::string_view id = line.substr(0, line.find(' '));
  return {.id = std::string(id), .text = std::string(trim(line.substr(id.size())))};
}

std::optional<TranscriptLine> parse_trn_line(std::string_view line) {
  const size_t open = line.rfind('(');
  if (open == std::string_view::npos || !line.ends_with(')')) return std::nullopt;
  const std::string_view id = trim(line.substr(open + 1, line.size() - open - 2));
  if (id.empty() || id.find_first_of(" )") != std::string_view::npos) return std::nullopt;
  return TranscriptLine{std::string(id), std::string(trim(line.substr(0, open))), std::string(trn_speaker_of(id))};
}

std::optional<TranscriptLine> parse_stm_line(std::string_view line) {
  const std::vector<std::string_view> fields = fields_of(line);
  if (fields.size() < 5) return std::nullopt;
  const std::optional<double> start = parse_seconds(fields[3]), end = parse_seconds(fields[4]);
  if (!start || !end || *end < *start) return std::nullopt;
  // A sixth field such as <o,f0,male> sorts the segment into subsets.
  const size_t first_word = fields.size() > 5 && fields[5].starts_with('<') && fields[5].ends_with('>') ? 6 : 5;
  const std::string_view text = first_word < fields.size() ? line.substr(fields[first_word].data() - line.data()) : "";
  std::string letters = ascii_lower(text);
  std::erase(letters, '_');
  const bool ignored = letters.find("ignoretimesegmentinscoring") != std::string::npos;
  return TranscriptLine{.id = std::string(fields[0]),
                        .text = std::string(ignored ? "" : text),
                        .speaker = std::string(fields[2]),
                        .channel = std::string(fields[1]),
                        .start = *start,
                        .end = *end,
                        .ignored = ignored};
}

std::optional<TranscriptLine> parse_ctm_line(std::string_view line) {
  const std::vector<std::string_view> fields = fields_of(line);
  // A confidence, a type and a speaker may follow the word. Anything else there would be more words.
  if (fields.size() < 5 || fields.size() > 8) return std::nullopt;
  if (fields.size() > 5 && !parse_seconds(fields[5]) && ascii_upper(fields[5]) != "NA" && fields[5] != "<NA>")
    return std::nullopt;
  const std::optional<double> start = parse_seconds(fields[2]), duration = parse_seconds(fields[3]);
  if (!start || !duration || *duration < 0) return std::nullopt;
  return TranscriptLine{.id = std::string(fields[0]),
                        .text = std::string(fields[4]),
                        .channel = std::string(fields[1]),
                        .start = *start,
                        .end = *start + *duration};
}

void take_turn_label(TranscriptLine& transcript) {
  std::string_view rest = transcript.text;
  const std::optional<uint16_t> channel = take_numbered("Channel ", rest);
  const std::optional<uint16_t> speaker = take_numbered(channel ? ", speaker " : "Speaker ", rest);
  if ((!channel && !speaker) || (rest != ":" && !rest.starts_with(": "))) return;
  transcript.is_turn = true;
  if (channel) transcript.channel = std::to_string(*channel + 1);
  transcript.text = std::string(trim(rest.substr(1)));
}

}  // namespace ds::data
