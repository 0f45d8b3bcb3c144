// Files with an utterance on each line: Kaldi's `id text`, or sclite's trn, `text (id)`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

struct TranscriptLine {
  std::string id, text;  // normalised
  std::string speaker;   // empty if unknown
  int64_t line = 0;
};

struct TranscriptFile {
  std::vector<TranscriptLine> transcripts;
  std::map<std::string, size_t> by_id;
  bool is_trn = false;

  // Null if there is none.
  const TranscriptLine* find(const std::string& id) const;
};

// It is trn if every line ends in an (id) with a digit, - or _, or if `path` ends in .trn and any line ends in
// parentheses. An id's speaker is then what sclite takes it for. Throws, naming the line, for a repeated or missing id.
TranscriptFile parse_transcripts(const std::string& path, std::string_view text);

// The lines of a trn file. Unless every id already starts with its speaker, as sclite needs, each gets the speaker or
// "all" in front. What would end an id or a speaker is written as %20, %28 and so on.
std::string as_trn(const std::vector<TranscriptLine>& transcripts);

// Whether sclite would take part of the text for alternatives, tags or a comment.
bool has_sclite_markup(std::string_view text);

}  // namespace ds::data
