#include "tools/eval/read_transcripts.h"

#include <algorithm>
#include <set>

#include "common/strings.h"
#include "data/transcripts/transcript_format.h"
#include "data/transcripts/transcript_line.h"
#include "tools/eval/id_index.h"

namespace ds::cli {
namespace {

using data::TranscriptFormat;

// A file's lines as they would be if their first words were ids.
struct FirstWords {
  explicit FirstWords(const data::TranscriptSource& source) {
    for (const data::TranscriptLine& line : data::unparsed_lines(source)) {
      const data::TranscriptLine parsed = data::parse_kaldi_line(line.text);
      words.push_back(parsed.id);
      other_words += std::ssize(split(parsed.text, ' '));
      recurs = recurs ||
               (' ' + ascii_lower(parsed.text) + ' ').find(' ' + ascii_lower(parsed.id) + ' ') != std::string::npos;
    }
  }

  bool are_distinct() const { return std::set(words.begin(), words.end()).size() == words.size(); }
  int64_t count_in(const IdIndex& ids) const {
    return std::count_if(words.begin(), words.end(),
                         [&](const std::string& word) { return ids.find(word).has_value(); });
  }

  std::vector<std::string> words;
  int64_t other_words = 0;
  bool recurs = false;  // later in its line
};

// Of a file that does not show its format, beside one that does.
TranscriptFormat format_beside(const data::TranscriptSource& source, const data::TranscriptFile& other) {
  if (!other.has_ids) return other.format == TranscriptFormat::whole ? other.format : TranscriptFormat::lines;
  std::vector<std::string> ids;
  ids.reserve(other.transcripts.size());
  for (const data::TranscriptLine& transcript : other.transcripts) ids.push_back(transcript.id);
  const FirstWords first(source);
  const bool is_one_recording = std::set(ids.begin(), ids.end()).size() == 1;
  const int64_t known = first.count_in(IdIndex(ids));
  if (known > 0) return TranscriptFormat::kaldi;
  // dsengine-transcribe gives no name to its only recording.
  if (is_one_recording && first.words.size() == 1) return TranscriptFormat::whole;
  fail("{0}: no line starts with an id of {1}. If it has no ids, give --{2}-format {3}.", source.path, other.path,
       source.side, is_one_recording ? "whole" : "lines, to pair the utterances in their order");
}

// Of two files of which neither shows its format.
TranscriptFormat common_format(const data::TranscriptSource& reference, const data::TranscriptSource& hypothesis) {
  const FirstWords said(reference), heard(hypothesis);
  const IdIndex ids(said.words);
  if (said.other_words == 0 || !said.are_distinct() || !heard.are_distinct() ||
      heard.count_in(ids) < std::ssize(heard.words))
    return TranscriptFormat::lines;
  // Plain lines would not have changed places.
  const auto comes_earlier = [&](const std::string& a, const std::string& b) { return ids.find(a) < ids.find(b); };
  if (said.words.size() == heard.words.size() && !std::is_sorted(heard.words.begin(), heard.words.end(), comes_earlier))
    return TranscriptFormat::kaldi;
  // The errors are the same either way, and here the rate is too, within a thousandth of itself.
  if (said.words.size() == heard.words.size() && said.other_words >= 1000 * std::ssize(said.words))
    return said.recurs ? TranscriptFormat::lines : TranscriptFormat::kaldi;
  fail(
      "{} and {}: the first word of each line, such as \"{:.60}\", may be an id or a word that was said. Give "
      "--ref-format kaldi if the lines start with ids, or --ref-format lines if they are text alone.",
      reference.path, hypothesis.path, said.words.front());
}

data::TranscriptFile parse_as(data::TranscriptSource source, TranscriptFormat format, const Warn& warn) {
  // A table's reader must know whether the user vouches for it.
  if (format != TranscriptFormat::csv) source.format = format;
  return data::parse_transcripts(source, warn);
}

}  // namespace

data::TranscriptFile read_hypotheses(const data::TranscriptSource& hypothesis, const data::TranscriptFile& references,
                                     const Warn& warn) {
  const std::optional<TranscriptFormat> shown = data::format_of(hypothesis);
  return parse_as(hypothesis, shown ? *shown : format_beside(hypothesis, references), warn);
}

std::pair<data::TranscriptFile, data::TranscriptFile> read_transcripts(const data::TranscriptSource& reference,
                                                                       const data::TranscriptSource& hypothesis,
                                                                       const Warn& warn) {
  const std::optional<TranscriptFormat> said = data::format_of(reference), heard = data::format_of(hypothesis);
  if (said || !heard) {
    data::TranscriptFile references = parse_as(reference, said ? *said : common_format(reference, hypothesis), warn);
    if (references.transcripts.empty()) fail("{} holds no references", reference.path);
    data::TranscriptFile hypotheses =
        parse_as(hypothesis, heard ? *heard : format_beside(hypothesis, references), warn);
    return {std::move(references), std::move(hypotheses)};
  }
  data::TranscriptFile hypotheses = parse_as(hypothesis, *heard, warn);
  return {parse_as(reference, format_beside(reference, hypotheses), warn), std::move(hypotheses)};
}

}  // namespace ds::cli
