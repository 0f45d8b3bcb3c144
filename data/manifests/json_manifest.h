#pragma once

#include <string_view>

#include "common/text_file.h"
#include "data/manifests/columns.h"
#include "data/manifests/json_records.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// `opening` is the start of a file's text.
bool looks_like_json(std::string_view opening);

// NeMo's, lhotse's, deepspeech.pytorch's or ESPnet's, told apart by their keys.
void read_json_manifest(TextStream& text, std::string_view opening, const ManifestOptions& options,
                        const RowSink& sink);

// NeMo's row, or another tool's with the same things. `columns` are those of its `keys`. Throws for a bad one.
void read_flat_row(const JsonFields& fields, const std::vector<std::string>& keys, const Columns& columns,
                   const ManifestOptions& options, ManifestRow& row);

[[noreturn]] void refuse_unknown_json(std::string_view name);

}  // namespace ds::data
