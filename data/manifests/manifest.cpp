#include "data/manifests/manifest.h"

#include <fstream>
#include <sstream>

#include "common/strings.h"
#include "data/audio/byte_source.h"
#include "data/manifests/csv_manifest.h"
#include "data/manifests/espnet_manifest.h"
#include "data/manifests/kaldi_manifest.h"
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

// A pipe cannot be looked into, and UTF-16 must be converted, so JSON that comes in those ways is read whole.
bool is_json_to_stream(const fs::path& path) {
  std::error_code reported_on_reading;
  if (!fs::is_regular_file(path, reported_on_reading)) return false;
  const std::string start = ByteSource(path).read(0, 256);
  const size_t first = start.find_first_not_of(" \t\r\n", start.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  return first != std::string::npos && start[first] == '{' && start.find('\0') == std::string::npos;
}

}  // namespace

void read_manifest(const fs::path& path, const RowSink& sink, const ManifestOptions& options) {
  if (is_folder(path)) return read_kaldi_directory(path, options, sink);
  if (is_json_to_stream(path)) {
    std::ifstream file(path, std::ios::binary);
    return read_espnet_manifest(path.string(), *file.rdbuf(), options, sink);
  }
  std::string text = read_text_file(path);
  if (trim(text).empty()) fail("{} is empty", path.string());
  if (trim(text).starts_with('{')) {
    std::stringbuf json(std::move(text), std::ios::in);
    return read_espnet_manifest(path.string(), json, options, sink);
  }
  if (const auto source = kaldi_index_kind(path, text)) return read_kaldi_index(path, *source, options, sink);
  read_csv_manifest(path.string(), text, options.needs_text, sink);
}

fs::path folder_of_manifest(const fs::path& path) { return is_folder(path) ? path : path.parent_path(); }

std::string transcript_of(const ManifestRow& row, const fs::path& manifest_folder) {
  if (row.text_file.empty()) return normalize_text(row.text);
  return normalize_text(read_text_file(resolve_path(row.text_file, manifest_folder)));
}

}  // namespace ds::data
