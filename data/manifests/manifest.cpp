#include "data/manifests/manifest.h"

#include <algorithm>

#include "common/strings.h"
#include "data/manifests/csv_manifest.h"
#include "data/manifests/folder_manifest.h"
#include "data/manifests/json_manifest.h"
#include "data/manifests/kaldi_manifest.h"
#include "data/manifests/lhotse_manifest.h"
#include "data/manifests/paths.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code reported_on_reading;
  return fs::is_directory(path, reported_on_reading);
}

}  // namespace

void ManifestRow::set_span(double from, std::optional<double> duration) {
  if (from < 0) fail("the segment starts at {} s, before its recording", from);
  if (duration && *duration <= 0) fail("the segment lasts {} s", *duration);
  start = from;
  if (duration) end = from + *duration;
  end_is_rounded = true;
}

void read_manifest(const fs::path& path, const RowSink& sink, const ManifestOptions& options) {
  constexpr size_t kOpeningBytes = 1 << 16;
  if (is_folder(path))
    return is_kaldi_directory(path, options) ? read_kaldi_directory(path, options, sink)
                                             : read_folder_manifest(path, options, sink);
  TextStream text(path);
  const std::string opening(text.peek(kOpeningBytes));
  if (opening.size() < kOpeningBytes && trim(opening).empty()) fail("{} is empty", path.string());
  if (looks_like_json(opening)) return read_json_manifest(text, opening, options, sink);
  if (const auto source = kaldi_index_kind(path, opening)) return read_kaldi_index(path, *source, options, sink);
  read_csv_manifest(text, options.needs_text, sink);
}

bool is_read_with_another(const std::string& manifest, const std::vector<std::string>& all) {
  const fs::path partner = supervisions_beside(manifest);
  std::error_code not_the_same;
  return !partner.empty() && std::any_of(all.begin(), all.end(), [&](const std::string& other) {
    return fs::equivalent(partner, other, not_the_same);
  });
}

fs::path folder_of_manifest(const fs::path& path) { return is_folder(path) ? path : path.parent_path(); }

std::string transcript_of(const ManifestRow& row, const fs::path& manifest_folder) {
  if (row.text_file.empty()) return normalize_text(row.text);
  // Many are read at once, and a wrong column may name anything.
  TextStream file(resolve_path(row.text_file, manifest_folder));
  const std::string_view text = file.peek(kMostLineBytes + 1);
  if (text.size() > kMostLineBytes)
    fail("{} is longer than the limit of {} MiB for a transcript", file.name(), kMostLineBytes >> 20);
  return normalize_text(text);
}

}  // namespace ds::data
