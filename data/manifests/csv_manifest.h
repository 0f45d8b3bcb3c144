#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/manifests/manifest.h"

namespace ds::data {

// A table with a header that names its columns, or deepspeech.pytorch's `audio,transcript-file` lines with none.
// `name` is for messages, and `text` is as read_text_file() gives it.
void read_csv_manifest(std::string_view name, std::string_view text, bool needs_text, const RowSink& sink);

struct AnnotatedRow {
  int64_t line = 0;
  std::string audio, rttm;
  std::string problem;  // why it cannot be used
};

// The rows of such a table with the columns audio and rttm, or of `audio,rttm` lines with no header. None for another.
std::vector<AnnotatedRow> read_annotated_csv(std::string_view name, std::string_view text);

}  // namespace ds::data
