#include "data/text/transcript_file.h"

#include <algorithm>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_trn_comment(std::string_view line) { return line.starts_with(";;") || line.starts_with("**"); }

// Empty if the line does not end in one.
std::string_view trn_id_of(std::string_view line) {
  const size_t open = line.rfind('(');
  if (open == kNowhere || !line.ends_with(')')) return {};
  const std::string_view id = trim(line.substr(open + 1, line.size() - open - 2));
  return id.find_first_of(" )") == kNowhere ? id : std::string_view();
}

std::string_view trn_speaker_of(std::string_view id) {
  const size_t end = id.find('-') != kNowhere ? id.find('-') : id.find('_');
  return end == kNowhere ? std::string_view() : id.substr(0, end);
}

// The lines that are not blank, each whole in `text`.
std::vector<TranscriptLine> unparsed_lines(const std::string& path, std::string_view text) {
  std::vector<TranscriptLine> lines;
  int64_t number = 0;
  for (const std::string_view raw : split(text, '\n')) {
    ++number;
    if (!is_utf8(raw)) fail("{} line {}: the text is not UTF-8; save the file in that encoding", path, number);
    if (std::string line = normalize_text(raw); !line.empty())
      lines.push_back({.text = std::move(line), .line = number});
  }
  return lines;
}

// A transcript may well end in "(laughs)", so parentheses alone do not decide.
bool looks_like_trn(const std::string& path, const std::vector<TranscriptLine>& lines) {
  bool any = false, all = true;
  for (const TranscriptLine& line : lines) {
    if (is_trn_comment(line.text)) continue;
    const std::string_view id = trn_id_of(line.text);
    any = any || !id.empty();
    all = all && id.find_first_of("0123456789-_") != kNowhere;
  }
  return any && (all || ascii_lower(path).ends_with(".trn"));
}

TranscriptLine parse_trn_line(const std::string& path, const TranscriptLine& whole) {
  const std::string_view line = whole.text, id = trn_id_of(line);
  if (id.empty()) fail("{} line {}: it does not end in an id. Each line must be `text (id)`.", path, whole.line);
  return {std::string(id), std::string(trim(line.substr(0, line.rfind('(')))), std::string(trn_speaker_of(id)),
          whole.line};
}

TranscriptLine parse_kaldi_line(const TranscriptLine& whole) {
  const size_t space = whole.text.find(' ');
  return {.id = whole.text.substr(0, space),
          .text = space == kNowhere ? "" : whole.text.substr(space + 1),
          .line = whole.line};
}

std::string percent_encoded(std::string_view name, std::string_view reserved) {
  std::string encoded;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += byte <= ' ' || reserved.find(c) != kNowhere ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return encoded;
}

}  // namespace

const TranscriptLine* TranscriptFile::find(const std::string& id) const {
  const auto found = by_id.find(id);
  return found == by_id.end() ? nullptr : &transcripts[found->second];
}

TranscriptFile parse_transcripts(const std::string& path, std::string_view text) {
  const std::vector<TranscriptLine> lines = unparsed_lines(path, text);
  TranscriptFile file{.is_trn = looks_like_trn(path, lines)};
  for (const TranscriptLine& line : lines) {
    if (file.is_trn && is_trn_comment(line.text)) continue;
    TranscriptLine parsed = file.is_trn ? parse_trn_line(path, line) : parse_kaldi_line(line);
    if (const TranscriptLine* earlier = file.find(parsed.id)) {
      fail("{} line {}: the id \"{:.200}\" is also on line {}. Each line must be `{}`.", path, parsed.line, parsed.id,
           earlier->line, file.is_trn ? "text (id)" : "id text");
    }
    file.by_id[parsed.id] = file.transcripts.size();
    file.transcripts.push_back(std::move(parsed));
  }
  return file;
}

std::string as_trn(const std::vector<TranscriptLine>& transcripts) {
  const bool ids_will_do = std::all_of(transcripts.begin(), transcripts.end(), [](const TranscriptLine& transcript) {
    return !transcript.speaker.empty() && trn_speaker_of(transcript.id) == transcript.speaker;
  });
  std::string text;
  for (const TranscriptLine& transcript : transcripts) {
    const std::string speaker = transcript.speaker.empty() ? "all" : percent_encoded(transcript.speaker, "%()-");
    text += fmt::format("{}{}({}{})\n", transcript.text, transcript.text.empty() ? "" : " ",
                        ids_will_do ? "" : speaker + '-', percent_encoded(transcript.id, "%()"));
  }
  return text;
}

bool has_sclite_markup(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  return text.find_first_of("{;*\\") != kNowhere || std::find(words.begin(), words.end(), "@") != words.end();
}

}  // namespace ds::data
