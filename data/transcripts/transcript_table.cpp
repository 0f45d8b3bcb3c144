#include "data/transcripts/transcript_table.h"

#include <algorithm>
#include <optional>
#include <span>

#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/manifests/columns.h"
#include "data/manifests/csv_reader.h"
#include "data/text/unicode.h"
#include "data/transcripts/transcript_line.h"

namespace ds::data {
namespace transcript_table {
namespace {

using Names = std::span<const std::string_view>;
using Records = std::vector<CsvRecord>;

// The rarer in sentences come first.
constexpr std::string_view kSeparators = "\t|;,";
constexpr size_t kOpeningRecords = 20;

// Beside a manifest's names. The earlier are preferred.
constexpr std::string_view kIdNames[] = {"id", "utt_id", "utterance_id", "uttid", "utt", "key"};
constexpr std::string_view kLastIdNames[] = {"name"};
constexpr std::string_view kReferenceNames[] = {"reference", "ref", "ref_text", "ground_truth", "truth", "target"};
constexpr std::string_view kHypothesisNames[] = {"hypothesis", "hyp", "hyp_text", "prediction", "pred", "pred_text"};

std::string as_name(std::string_view field) {
  std::string name = ascii_lower(normalize_text(field));
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
}

// In the order of the names.
std::vector<size_t> columns_named(const CsvRecord& header, Names names) {
  std::vector<std::string> fields(header.fields.size());
  std::transform(header.fields.begin(), header.fields.end(), fields.begin(), as_name);
  std::vector<size_t> columns;
  for (const std::string_view name : names) {
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i] == name) columns.push_back(i);
    }
  }
  return columns;
}

std::vector<size_t> columns_named(const CsvRecord& header, Column meaning) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < header.fields.size(); ++i) {
    if (Columns({&header.fields[i], 1}).has(meaning)) columns.push_back(i);
  }
  return columns;
}

// The best first.
std::vector<size_t> id_columns(const CsvRecord& header) {
  std::vector<size_t> columns = columns_named(header, kIdNames);
  if (const size_t audio = Columns(header.fields).index_of(Column::audio); audio != Columns::kAbsent)
    columns.push_back(audio);
  for (const size_t column : columns_named(header, kLastIdNames)) columns.push_back(column);
  return columns;
}

size_t known_names(const CsvRecord& header) {
  return id_columns(header).size() + columns_named(header, Column::speaker).size() +
         columns_named(header, Column::text).size() + columns_named(header, kReferenceNames).size() +
         columns_named(header, kHypothesisNames).size();
}

// A column that is named for this side wins over a plain "text".
std::vector<size_t> text_columns(const CsvRecord& header, const TranscriptSource& source) {
  const std::string given = as_name(source.column);
  if (!given.empty()) return columns_named(header, std::vector<std::string_view>{given});
  const bool is_reference = source.side == "ref";
  const std::vector<size_t> own =
      columns_named(header, is_reference ? Names(kReferenceNames) : Names(kHypothesisNames));
  return own.empty() ? columns_named(header, Column::text) : own;
}

// "clip_id" may name a column, but "clip_7" and "clip.wav" do not.
bool is_surely_row(const CsvRecord& record) {
  return record.fields[0].find_first_of("0123456789") != std::string::npos || names_audio(record.fields[0]);
}

// Without the empty fields that spreadsheets leave at the end.
size_t width_of(const CsvRecord& record) {
  size_t width = record.fields.size();
  while (width > 0 && record.fields[width - 1].empty()) --width;
  return width;
}

// A line that starts with one word and a separator is a row, and no part of a quoted text above it.
template <char kSeparator>
bool starts_row(std::string_view line) {
  const size_t end = line.find_first_of(std::string{kSeparator, ' ', '"'});
  return end != std::string_view::npos && line[end] == kSeparator &&
         (kSeparator == '\t' || looks_like_id(line.substr(0, end)));
}

Records records_of(std::string_view text, char separator, size_t most = SIZE_MAX) {
  const CsvReader::LineTest test = separator == '\t'  ? starts_row<'\t'>
                                   : separator == '|' ? starts_row<'|'>
                                   : separator == ';' ? starts_row<';'>
                                                      : starts_row<','>;
  CsvReader reader(text, {separator}, test);
  Records records;
  for (CsvRecord record; records.size() < most && reader.next(record);) records.push_back(record);
  return records;
}

struct Layout {
  char separator = ',';
  CsvRecord header;  // with no fields and line 0 if there is none
  size_t width = 2, text = 1;
  std::optional<size_t> id = 0, speaker;
};

// Of the opening records that name a text, the one with the most names that are known: a title may be "Transcript".
// A record with an id and one such name is a row, in which someone says "text".
std::optional<Layout> find_header(const TranscriptSource& source) {
  std::optional<Layout> best;
  std::pair<size_t, size_t> best_rank;
  for (const char separator : kSeparators) {
    for (const CsvRecord& record : records_of(source.text, separator, kOpeningRecords)) {
      if (text_columns(record, source).empty()) continue;
      const std::pair rank(known_names(record), width_of(record));
      if (rank.first < 2 && source.column.empty() && is_surely_row(record)) continue;
      if (best && rank <= best_rank) continue;
      best = Layout{.separator = separator, .header = record, .width = width_of(record)};
      best_rank = rank;
    }
  }
  return best;
}

bool starts_with_ids(std::span<const CsvRecord> rows) {
  const auto has_id = [](const CsvRecord& row) { return looks_like_id(row.fields[0]); };
  return 2 * std::count_if(rows.begin(), rows.end(), has_id) > std::ssize(rows);
}

void choose_columns(const TranscriptSource& source, const Records& rows, Layout& layout) {
  const CsvRecord& header = layout.header;
  const std::vector<size_t> texts = text_columns(header, source);
  if (texts.size() > 1) {
    fail("{} line {}: the columns \"{}\" and \"{}\" may both hold the text; name one with --{}-column", source.path,
         header.line, header.fields[texts[0]], header.fields[texts[1]], source.side);
  }
  layout.text = texts[0];
  if (const Columns columns(header.fields); columns.has(Column::speaker))
    layout.speaker = columns.index_of(Column::speaker);
  if (const auto ids = id_columns(header); !ids.empty()) {
    layout.id = ids[0];
  } else if (layout.text == 0 || layout.speaker == 0U || !starts_with_ids(rows)) {
    layout.id.reset();
  }
}

// Whether the first record is two short names, above rows that are unlike it.
bool may_start_with_header(const Records& records) {
  if (records.size() < 2 || width_of(records[0]) != 2 || is_surely_row(records[0])) return false;
  const bool rows_differ = 2 * std::count_if(records.begin(), records.end(), is_surely_row) >= std::ssize(records);
  return split(records[0].fields[1], ' ').size() <= 2 && (rows_differ || !id_columns(records[0]).empty());
}

// The separator that parts the most rows in two.
Layout layout_of_pairs(const TranscriptSource& source) {
  if (!source.column.empty()) fail("{} has no column named \"{}\"", source.path, source.column);
  Layout layout;
  Records rows = records_of(source.text, layout.separator, kOpeningRecords);
  int64_t most_pairs = 0;
  for (const char separator : kSeparators) {
    Records opening = records_of(source.text, separator, kOpeningRecords);
    const int64_t pairs = std::count_if(opening.begin(), opening.end(), [](const CsvRecord& row) {
      return row.fields.size() >= 2 && width_of(row) <= 2;
    });
    if (pairs <= most_pairs) continue;
    most_pairs = pairs;
    layout.separator = separator;
    rows = std::move(opening);
  }
  if (rows.empty()) return layout;
  const bool is_clear = !may_start_with_header(rows) && (layout.separator == '\t' || starts_with_ids(rows));
  if (2 * most_pairs >= std::ssize(rows) && (is_clear || source.format == TranscriptFormat::csv)) return layout;
  fail(
      "{0} line {1}: no column is named \"text\". Name the text's column with --{2}-column, or add a header such as "
      "id,text. With no header, give --{2}-format csv for rows of an id and a text, or --{2}-format lines for text "
      "alone.",
      source.path, rows[0].line, source.side);
}

void check_row(const TranscriptSource& source, const Layout& layout, const CsvRecord& row) {
  const auto refuse = [&](std::string_view problem) { fail("{} line {}: {}", source.path, row.line, problem); };
  // Between tabs, programs write quotes as text, and editors drop the tab before an empty last field.
  const bool by_tabs = layout.separator == '\t' && layout.width > 1;
  if (row.unclosed_quote && !by_tabs) refuse("a field opens with a quote that is never closed");
  if (width_of(row) > layout.width) {
    refuse(fmt::format("the row has {} fields instead of {}; put quotes around a text that holds the separator",
                       width_of(row), layout.width));
  }
  const bool lost_last_tab = by_tabs && layout.text + 1 == layout.width && row.fields.size() == layout.text;
  if (row.fields.size() <= layout.text && !lost_last_tab)
    refuse(fmt::format("the row has only {} of {} fields", row.fields.size(), layout.width));
  if (layout.id && (row.fields.size() <= *layout.id || row.fields[*layout.id].empty())) refuse("the row has no id");
}

bool has_header(const TranscriptSource& source) {
  for (const char separator : kSeparators) {
    for (const CsvRecord& record : records_of(source.text, separator, kOpeningRecords)) {
      if (known_names(record) >= 2) return true;
    }
  }
  return may_start_with_header(records_of(source.text, '\t', kOpeningRecords));
}

bool are_usual_names(std::string_view id, std::string_view text) {
  const CsvRecord header{.fields = {std::string(id), std::string(text)}};
  return id_columns(header) == std::vector<size_t>{0} && known_names(header) == 2;
}

TranscriptFile parse(const TranscriptSource& source, const Warn& warn) {
  unparsed_lines(source);  // names a line that is not UTF-8
  const std::optional<Layout> named = find_header(source);
  Layout layout = named ? *named : layout_of_pairs(source);
  Records rows;
  for (CsvRecord& record : records_of(source.text, layout.separator)) {
    if (record.line < layout.header.line && width_of(record) >= layout.width)
      warn(fmt::format("{} line {} is above the header, so it is not scored", source.path, record.line));
    // The header comes again where files were joined.
    if (record.line > layout.header.line && record.fields != layout.header.fields) rows.push_back(std::move(record));
  }
  if (named) choose_columns(source, rows, layout);

  TranscriptFile file{.path = source.path, .format = TranscriptFormat::csv, .has_ids = layout.id.has_value()};
  for (CsvRecord& row : rows) {
    check_row(source, layout, row);
    row.fields.resize(layout.width);
    file.transcripts.push_back(
        {layout.id ? normalize_text(row.fields[*layout.id]) : std::to_string(file.transcripts.size() + 1),
         normalize_text(row.fields[layout.text]), layout.speaker ? normalize_text(row.fields[*layout.speaker]) : "",
         row.line});
    take_turn_label(file.transcripts.back());
  }
  return file;
}

}  // namespace
}  // namespace transcript_table

bool has_table_header(const TranscriptSource& source) { return transcript_table::has_header(source); }

bool is_usual_header(std::string_view id, std::string_view text) { return transcript_table::are_usual_names(id, text); }

TranscriptFile parse_transcript_table(const TranscriptSource& source, const Warn& warn) {
  return transcript_table::parse(source, warn);
}

}  // namespace ds::data
