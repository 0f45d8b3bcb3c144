#include "data/manifests/manifest.h"

#include <algorithm>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/manifests/csv_manifest.h"
#include "data/manifests/folder_manifest.h"
#include "data/manifests/json_manifest.h"
#include "data/manifests/kaldi_manifest.h"
#include "data/manifests/lhotse_manifest.h"
#include "data/manifests/paths.h"
#include "data/manifests/timed_manifest.h"
#include "data/text/unicode.h"
#include "data/text/written_transcript.h"
#include "data/timed/pairs.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code reported_on_reading;
  return fs::is_directory(path, reported_on_reading);
}

void read_any_format(const fs::path& path, const RowSink& sink, const ManifestOptions& options) {
  constexpr size_t kOpeningBytes = 1 << 16;
  if (is_folder(path))
    return is_kaldi_directory(path, options) ? read_kaldi_directory(path, options, sink)
                                             : read_folder_manifest(path, options, sink);
  TextStream text(path);
  const std::string opening(text.peek(kOpeningBytes));
  if (opening.size() < kOpeningBytes && trim(opening).empty()) fail("{} is empty", path.string());
  if (names_timed_text(path) || timed_format_of(opening) != TimedFormat::none)
    return read_timed_manifest(text, options, sink);
  if (looks_like_json(opening)) return read_json_manifest(text, opening, options, sink);
  if (const auto source = kaldi_index_kind(path, opening)) return read_kaldi_index(path, *source, options, sink);
  read_csv_manifest(text, options.needs_text, sink);
}

// Holds the first rows back until their paths have shown which folder they start from.
class RowsWithBase {
 public:
  RowsWithBase(const fs::path& manifest_folder, const RowSink& sink) : base_(manifest_folder), sink_(sink) {}

  void add(ManifestRow row) {
    constexpr int64_t kMostConsidered = 4096;
    if (++rows_ <= kMostConsidered) {
      if (!row.audio_is_resolved) base_.consider(row.audio);
      base_.consider(row.features);
      base_.consider(row.text_file);
      base_.consider_command(row.command);
    }
    held_.push_back(std::move(row));
    if (base_.is_certain() || rows_ >= kMostConsidered) flush();
  }

  void flush() {
    for (ManifestRow& row : held_) {
      row.base = base_.path();
      sink_(std::move(row));
    }
    held_.clear();
  }

 private:
  BaseFolder base_;
  const RowSink& sink_;
  std::vector<ManifestRow> held_;
  int64_t rows_ = 0;
};

}  // namespace

void ManifestRow::set_span(double from, std::optional<double> duration) {
  if (from < 0) fail("the segment starts at {} s, before its recording", from);
  if (duration && *duration <= 0) fail("the segment lasts {} s", *duration);
  start = from;
  if (duration) end = from + *duration;
  end_is_rounded = true;
}

void read_manifest(const fs::path& path, const RowSink& sink, const ManifestOptions& options) {
  RowsWithBase rows(folder_of_manifest(path), sink);
  int64_t left_out = 0, first_left_out = 0;
  const auto take = [&](ManifestRow row) {
    if (!row.is_left_out) return rows.add(std::move(row));
    if (left_out++ == 0) first_left_out = row.line;
  };
  read_any_format(path, take, options);
  rows.flush();
  if (left_out > 0) {
    options.warn(fmt::format("{}: _skipme leaves out {}, such as line {}", path.string(), counted(left_out, "row"),
                             first_left_out));
  }
}

bool is_read_with_another(const std::string& manifest, const std::vector<std::string>& all) {
  const fs::path partner = supervisions_beside(manifest);
  std::error_code not_the_same;
  return !partner.empty() && std::any_of(all.begin(), all.end(), [&](const std::string& other) {
    return fs::equivalent(partner, other, not_the_same);
  });
}

fs::path folder_of_manifest(const fs::path& path) { return is_folder(path) ? path : path.parent_path(); }

std::string transcript_of(const ManifestRow& row) {
  return normalize_text(row.text_file.empty() ? row.text : read_transcript(resolve_path(row.text_file, row.base)));
}

}  // namespace ds::data
