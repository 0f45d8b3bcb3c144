// Files of transcripts, as toolkits and scorers write them. docs/reference/scoring.md shows each format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"

namespace ds::data {

enum class TranscriptFormat {
  automatic,
  kaldi,   // id text
  lines,   // text alone, an utterance on each line, blank ones too
  whole,   // text alone, all of one recording
  trn,     // text (id)
  csv,     // a table, with whichever separator
  stm,     // recording channel speaker start end text
  ctm,     // recording channel start duration word
  seglst,  // a JSON list of segments
};

// A file, and what the user has said of it.
struct TranscriptSource {
  std::string path;
  std::string_view text;
  TranscriptFormat format = TranscriptFormat::automatic;
  std::string column;        // of a table's text; empty for the usual names
  std::string side = "ref";  // or "hyp": how the options for it start, and which columns it prefers
};

// An utterance, or a part of a recording: a turn, a segment or a word.
struct TranscriptLine {
  std::string id, text;  // normalised
  std::string speaker;   // empty if unknown
  int64_t line = 0;
  std::string channel;        // as STM and CTM name it; empty if unknown
  double start = 0, end = 0;  // in seconds, if the file has times
  bool ignored = false;       // an STM segment that is not to be scored
  bool is_turn = false;       // it began with dsengine-transcribe's "Speaker 1:" or "Channel 0:"
};

struct TranscriptFile {
  std::string path;
  TranscriptFormat format = TranscriptFormat::automatic;
  std::vector<TranscriptLine> transcripts;  // in the file's order; only parts of a recording share an id
  bool has_ids = true;                      // if not, an id is the number of its utterance
  bool has_times = false;
};

// A file that does not show its format is taken for Kaldi's. The speaker of a trn id is what sclite takes it for.
// Throws, naming the line, for one that does not fit the format or repeats an id.
TranscriptFile parse_transcripts(const TranscriptSource& source, const Warn& warn);
// With no options and no warnings.
TranscriptFile parse_transcripts(const std::string& path, std::string_view text);

// The lines of a trn file. Unless every id already starts with its speaker, as sclite needs, each gets the speaker or
// "all" in front. What would end an id or a speaker is written as %20, %28 and so on.
std::string as_trn(const std::vector<TranscriptLine>& transcripts);

// Whether sclite would take part of the text for alternatives, tags or a comment.
bool has_sclite_markup(std::string_view text);

}  // namespace ds::data
