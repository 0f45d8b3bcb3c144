#pragma once

#include <string_view>

#include "data/manifests/manifest.h"

namespace ds::data {

// A table with a header that names its columns, or deepspeech.pytorch's `audio,transcript-file` lines with none.
// `name` is for messages, and `text` is as read_text_file() gives it.
void read_csv_manifest(std::string_view name, std::string_view text, bool needs_text, const RowSink& sink);

}  // namespace ds::data
