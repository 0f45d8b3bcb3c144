#include "data/transcripts/transcript_format.h"

#include <algorithm>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/kaldi/table.h"
#include "data/transcripts/seglst.h"
#include "data/transcripts/transcript_line.h"
#include "data/transcripts/transcript_table.h"

namespace ds::data {
namespace {

// A format is taken if most lines fit it, so that a broken line is named instead of turning the file into another.
class FormatEvidence {
 public:
  explicit FormatEvidence(const TranscriptSource& source) : source_(source), lines_(unparsed_lines(source)) {
    std::erase_if(lines_, [](const TranscriptLine& line) { return is_sclite_comment(line.text); });
  }

  std::optional<TranscriptFormat> format() const {
    using enum TranscriptFormat;
    const std::string extension = ascii_lower(without_gz(source_.path).extension().string());
    if (extension == ".stm") return stm;
    if (extension == ".ctm") return ctm;
    if (lines_.empty()) return kaldi;
    refuse_other_outputs();
    if (extension == ".trn" && count(parse_trn_line) > 0) return trn;
    if (!source_.column.empty() || extension == ".csv" || has_table_header(source_)) return csv;
    if (const std::optional<TranscriptFormat> timed = timed_format()) return timed;
    if (extension == ".tsv") return csv;
    if (most(ends_in_id)) return trn;
    if (all(is_turn)) return whole;
    if (has_ids_before_tabs()) return most([](std::string_view line) { return line[0] == '"'; }) ? csv : kaldi;
    if (most(starts_as_row)) doubt("a table's row, or Kaldi's `id text`", "csv", "kaldi");
    if (starts_with_ids()) return kaldi;
    if (all(parse_trn_line)) doubt("trn's `text (id)`, or plain text", "trn", "lines");
    return std::nullopt;
  }

 private:
  template <class Fits>
  size_t count(const Fits& fits) const {
    return std::count_if(lines_.begin(), lines_.end(),
                         [&](const TranscriptLine& line) { return static_cast<bool>(fits(line.text)); });
  }
  template <class Fits>
  bool most(const Fits& fits) const {
    return 2 * count(fits) > lines_.size();
  }
  template <class Fits>
  bool all(const Fits& fits) const {
    return count(fits) == lines_.size();
  }

  static std::string_view first_word(std::string_view line) { return line.substr(0, line.find(' ')); }
  static bool is_number(std::string_view word) { return parse_seconds(word).has_value(); }
  static bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

  // A transcript may well end in "(laughs)", so parentheses alone do not decide.
  static bool ends_in_id(std::string_view line) {
    const std::optional<TranscriptLine> parsed = parse_trn_line(line);
    return parsed && parsed->id.find_first_of("0123456789-_") != std::string::npos;
  }
  static bool is_turn(std::string_view line) {
    TranscriptLine turn{.text = std::string(line)};
    take_turn_label(turn);
    return turn.is_turn;
  }
  static bool starts_as_row(std::string_view line) {
    const size_t separator = first_word(line).find_first_of(",;|");
    return separator != std::string_view::npos && looks_like_id(line.substr(0, separator));
  }

  [[noreturn]] void doubt(std::string_view between, std::string_view one, std::string_view other) const {
    fail("{0} line {1}: \"{2:.60}\" may be {3}. Say which, with --{4}-format {5} or --{4}-format {6}.", source_.path,
         lines_.front().line, lines_.front().text, between, source_.side, one, other);
  }

  void refuse_other_outputs() const {
    const std::string_view first = lines_[0].text;
    const bool is_json = first == "{" || first == "[" || first.starts_with("{\"") || first.starts_with("[{");
    const bool is_subtitles = first.starts_with("WEBVTT") || (is_number(first) && lines_.size() > 1 &&
                                                              lines_[1].text.find(" --> ") != std::string::npos);
    if (!is_json && !is_subtitles) return;
    fail("{} holds {}, which cannot be scored; give text, a table, trn, STM, CTM or SegLST", source_.path,
         is_json ? "JSON with no \"session_id\"" : "subtitles");
  }

  // Whole numbers in the place of the times may be spoken ones.
  std::optional<TranscriptFormat> timed_format() const {
    const size_t segments = count(parse_stm_line), words = count(parse_ctm_line);
    if (2 * std::max(segments, words) < lines_.size()) return std::nullopt;
    const auto has_fraction = [](std::string_view line) {
      const std::vector<std::string_view> fields = fields_of(line);
      return fields.size() > 4 && std::any_of(fields.begin() + 2, fields.begin() + 5, [](std::string_view field) {
               return is_number(field) && field.find_first_of(".,") != std::string_view::npos;
             });
    };
    const bool is_unanimous = std::max(segments, words) == lines_.size();
    if (is_unanimous ? count(has_fraction) > 0 : 2 * count(has_fraction) >= lines_.size()) {
      if (segments == words) doubt("STM or CTM", "stm", "ctm");
      return segments > words ? TranscriptFormat::stm : TranscriptFormat::ctm;
    }
    if (is_unanimous && !all(has_only_numbers_after_first))
      doubt("a line with times, or Kaldi's `id text`", segments >= words ? "stm" : "ctm", "kaldi");
    return std::nullopt;
  }
  static bool has_only_numbers_after_first(std::string_view line) {
    const std::vector<std::string_view> fields = fields_of(line);
    return std::all_of(fields.begin() + 1, fields.end(), is_number);
  }

  bool has_ids_before_tabs() const {
    const std::vector<std::string_view> raw = split(source_.text, '\n');
    size_t two_fields = 0, more_fields = 0;
    for (const TranscriptLine& line : lines_) {
      const std::vector<std::string_view> fields = split(raw[line.line - 1], '\t');
      const auto filled = std::count_if(fields.begin(), fields.end(), [](auto field) { return !trim(field).empty(); });
      two_fields += filled == 2 ? 1 : 0;
      more_fields += filled > 2 ? 1 : 0;
    }
    if (2 * more_fields > lines_.size()) {
      fail(
          "{} has several columns and no header. Start it with a line that names them, such as id and text, or give "
          "--{}-format kaldi if all but the first are words.",
          source_.path, source_.side);
    }
    return 2 * two_fields > lines_.size();
  }

  bool starts_with_ids() const {
    // Numbers before numbers are a string of digits, and one number alone may open a sentence.
    if (most([](std::string_view line) { return is_number(first_word(line)); }))
      return lines_.size() > 1 && !most(has_only_numbers_after_first);
    if (most([](std::string_view line) { return looks_like_id(first_word(line)); }))
      return count([](std::string_view line) { return first_word(line) != line; }) > 0;
    return all(starts_with_only_small_word);
  }
  // Small letters stand out before a text in capitals or in another script.
  static bool starts_with_only_small_word(std::string_view line) {
    const std::vector<std::string_view> words = fields_of(line);
    const auto is_unlike = [](std::string_view word) {
      return static_cast<unsigned char>(word[0]) >= 0x80 || std::none_of(word.begin(), word.end(), is_small_letter);
    };
    return is_small_letter(line[0]) && !has_only_numbers_after_first(line) &&
           std::all_of(words.begin() + 1, words.end(), is_unlike);
  }

  const TranscriptSource& source_;
  std::vector<TranscriptLine> lines_;  // but for sclite's comments
};

}  // namespace

std::optional<TranscriptFormat> format_of(const TranscriptSource& source) {
  if (source.format != TranscriptFormat::automatic) return source.format;
  return looks_like_seglst(source.text) ? TranscriptFormat::seglst : FormatEvidence(source).format();
}

}  // namespace ds::data
