#pragma once

#include <string>
#include <vector>

#include "common/text_file.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// A table with a header that names its columns, Common Voice's among them, or one with no header whose rows are
// `audio,transcript-file`, as in deepspeech.pytorch, or `audio,text`.
void read_csv_manifest(TextStream& text, bool needs_text, const RowSink& sink);

struct AnnotatedRow {
  int64_t line = 0;
  std::string audio, rttm, channel;
  std::string problem;  // why it cannot be used
};

// The rows of such a table with the columns audio and rttm, or of `audio,rttm` lines with no header. None for another.
std::vector<AnnotatedRow> read_annotated_csv(const std::filesystem::path& path);

}  // namespace ds::data
