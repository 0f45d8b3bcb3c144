#include "data/transcripts/transcript_file.h"

#include <algorithm>
#include <unordered_map>

#include "common/strings.h"
#include "data/text/unicode.h"
#include "data/transcripts/seglst.h"
#include "data/transcripts/transcript_format.h"
#include "data/transcripts/transcript_line.h"
#include "data/transcripts/transcript_table.h"

namespace ds::data {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::vector<TranscriptLine> sclite_records(const TranscriptSource& source,
                                           std::optional<TranscriptLine> (*parse)(std::string_view),
                                           std::string_view form) {
  std::vector<TranscriptLine> records;
  for (const TranscriptLine& line : unparsed_lines(source)) {
    if (is_sclite_comment(line.text)) continue;
    std::optional<TranscriptLine> record = parse(line.text);
    if (!record && line.text.ends_with("<ALT_BEGIN>"))
      fail("{} line {}: alternatives in a CTM cannot be scored; keep one of each", source.path, line.line);
    if (!record) {
      fail("{} line {}: \"{:.80}\" is not {}. Mend the line, or name another format with --{}-format.", source.path,
           line.line, line.text, form, source.side);
    }
    record->line = line.line;
    records.push_back(std::move(*record));
  }
  return records;
}

std::vector<TranscriptLine> kaldi_records(const TranscriptSource& source) {
  const std::vector<std::string_view> raw = split(source.text, '\n');
  std::vector<TranscriptLine> records = unparsed_lines(source);
  // Where a tab ends every id, an id may hold spaces.
  const bool by_tabs =
      std::all_of(records.begin(), records.end(),
                  [&](const TranscriptLine& record) { return raw[record.line - 1].find('\t') != kNowhere; }) &&
      std::any_of(records.begin(), records.end(),
                  [&](const TranscriptLine& record) { return trim(raw[record.line - 1]).find('\t') != kNowhere; });
  for (TranscriptLine& record : records) {
    const int64_t number = record.line;
    const std::string_view line = trim(raw[number - 1]), id = line.substr(0, line.find('\t'));
    record = by_tabs ? TranscriptLine{normalize_text(id), normalize_text(line.substr(id.size()))}
                     : parse_kaldi_line(record.text);
    record.line = number;
    take_turn_label(record);
  }
  if (!records.empty() && is_usual_header(records.front().id, records.front().text)) records.erase(records.begin());
  return records;
}

std::vector<TranscriptLine> plain_records(const TranscriptSource& source) {
  std::vector<TranscriptLine> records(std::count(source.text.begin(), source.text.end(), '\n') +
                                      (source.text.empty() || source.text.ends_with('\n') ? 0 : 1));
  for (TranscriptLine& line : unparsed_lines(source)) records[line.line - 1].text = std::move(line.text);
  for (int64_t i = 0; i < std::ssize(records); ++i) {
    records[i].line = i + 1;
    records[i].id = std::to_string(i + 1);
  }
  return records;
}

std::vector<TranscriptLine> whole_records(const TranscriptSource& source) {
  std::vector<TranscriptLine> records = unparsed_lines(source);
  if (records.empty()) records.push_back({.line = 1});
  for (TranscriptLine& record : records) {
    record.id = std::to_string(1);
    take_turn_label(record);
  }
  return records;
}

TranscriptFile parse_as(TranscriptFormat format, const TranscriptSource& source, const Warn& warn) {
  using enum TranscriptFormat;
  const auto file = [&](std::vector<TranscriptLine> records) {
    return TranscriptFile{source.path, format, std::move(records), format != lines && format != whole,
                          format == stm || format == ctm};
  };
  switch (format) {
    case csv: return parse_transcript_table(source, warn);
    case seglst: return parse_seglst(source);
    case lines: return file(plain_records(source));
    case whole: return file(whole_records(source));
    case trn: return file(sclite_records(source, parse_trn_line, "trn's `text (id)`"));
    case stm: return file(sclite_records(source, parse_stm_line, "STM's `recording channel speaker start end text`"));
    case ctm: return file(sclite_records(source, parse_ctm_line, "CTM's `recording channel start duration word`"));
    default: return file(kaldi_records(source));
  }
}

void refuse_repeated_ids(const TranscriptFile& file) {
  if (file.has_times || file.format == TranscriptFormat::seglst || !file.has_ids) return;
  std::unordered_map<std::string_view, const TranscriptLine*> first_with;
  for (const TranscriptLine& transcript : file.transcripts) {
    const auto [first, is_new] = first_with.try_emplace(transcript.id, &transcript);
    if (is_new || (transcript.is_turn && first->second->is_turn)) continue;
    fail("{} line {}: the id \"{:.200}\" is also on line {}. Each utterance needs an id of its own.", file.path,
         transcript.line, transcript.id, first->second->line);
  }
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

TranscriptFile parse_transcripts(const TranscriptSource& source, const Warn& warn) {
  const TranscriptFormat format = format_of(source).value_or(TranscriptFormat::kaldi);
  TranscriptFile file = parse_as(format, source, warn);
  refuse_repeated_ids(file);
  return file;
}

TranscriptFile parse_transcripts(const std::string& path, std::string_view text) {
  return parse_transcripts({.path = path, .text = text}, [](const std::string&) {});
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
