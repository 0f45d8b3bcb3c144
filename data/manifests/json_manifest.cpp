#include "data/manifests/json_manifest.h"

#include <algorithm>
#include <deque>

#include "common/strings.h"
#include "data/manifests/columns.h"
#include "data/manifests/espnet_manifest.h"
#include "data/manifests/json_records.h"
#include "data/manifests/lhotse_manifest.h"

namespace ds::data {
namespace {

// Whether the text has "key": and then the `bracket`.
bool opens_container(std::string_view text, std::string_view quoted_key, char bracket) {
  for (size_t at = text.find(quoted_key); at != std::string_view::npos; at = text.find(quoted_key, at + 1)) {
    const std::string_view rest = trim(text.substr(at + quoted_key.size()));
    if (rest.starts_with(':') && trim(rest.substr(1)).starts_with(bracket)) return true;
  }
  return false;
}

// The second line decides if the first is damaged.
bool is_json_lines(std::string_view text) {
  const size_t end = text.find('\n');
  return end == std::string_view::npos || trim(text.substr(0, end)).ends_with('}') ||
         trim(text.substr(end)).starts_with('{');
}

void read_json_rows(TextStream& text, const ManifestOptions& options, const RowSink& sink) {
  LhotseReader lhotse(text.name(), options, sink);
  bool is_known = false;
  std::string first_problem;
  for_each_json_record(text, [&](const JsonRecord& record) {
    if (!is_known && first_problem.empty() && !record.problem.empty())
      first_problem = fmt::format("{} line {}: {}", text.name(), record.line, record.problem);
    const std::vector<std::string> keys = record.fields.keys();
    const Columns columns(keys);
    if (!columns.has(Column::audio) && lhotse.take(record)) {
      is_known = true;
      return;
    }
    ManifestRow row{.line = record.line, .problem = record.problem};
    try {
      if (row.problem.empty()) read_flat_row(record.fields, keys, columns, options, row);
    } catch (const Error& error) {
      row.problem = error.what();
    }
    is_known = is_known || row.problem.empty() || columns.has(Column::audio);
    sink(std::move(row));
  });
  if (!is_known && !first_problem.empty()) throw Error(first_problem);
  if (!is_known) refuse_unknown_json(text.name());
  lhotse.finish();
}

// {"root_path": ..., "samples": [{"wav_path": ..., "transcript_path": ...}]}. The root may come last.
void read_deepspeech_samples(TextStream& text, const ManifestOptions& options, const RowSink& sink) {
  struct Sample {
    int64_t line;
    std::string audio, text_file, problem;
  };
  std::deque<Sample> samples;
  const auto take_sample = [&](const JsonRecord& record) {
    Sample& sample = samples.emplace_back(Sample{.line = record.line, .problem = record.problem});
    if (!sample.problem.empty()) return;
    try {
      sample.audio = record.fields.text({"wav_path"}).value_or("");
      sample.text_file = record.fields.text({"transcript_path"}).value_or("");
      if (sample.audio.empty()) fail("the row names no audio file: \"wav_path\" is missing");
      if (options.needs_text && sample.text_file.empty())
        fail("the row has no transcript: \"transcript_path\" is missing");
    } catch (const Error& error) {
      sample.problem = error.what();
    }
  };
  std::filesystem::path root;
  for_each_json_record(text, "samples", take_sample, [&](const JsonRecord& rest) {
    try {
      root = rest.fields.text({"root_path"}).value_or("");
    } catch (const Error& error) {
      fail("{}: {}", text.name(), error.what());
    }
  });
  if (samples.empty()) fail("{} is JSON whose \"samples\" are empty", text.name());
  const auto under_root = [&](const std::string& path) { return path.empty() ? path : (root / path).string(); };
  for (; !samples.empty(); samples.pop_front()) {
    const Sample& sample = samples.front();
    sink({.line = sample.line,
          .audio = under_root(sample.audio),
          .text_file = under_root(sample.text_file),
          .problem = sample.problem});
  }
}

}  // namespace

void read_flat_row(const JsonFields& fields, const std::vector<std::string>& keys, const Columns& columns,
                   const ManifestOptions& options, ManifestRow& row) {
  columns.fill(row, [&](Column column) {
    const char* key = keys[columns.index_of(column)].c_str();
    const bool is_string = column == Column::audio || column == Column::text || column == Column::text_file ||
                           column == Column::speaker || column == Column::id;
    return is_string ? fields.text({key}).value_or("") : fields.any_text(key);
  });
  row.seconds_may_cut = true;
  if (options.needs_speech && row.audio.empty()) fail("the row names no audio file: \"audio_filepath\" is missing");
  if (options.needs_text && !columns.has(Column::text) && row.text_file.empty())
    fail("the row has no transcript: \"text\" is missing");
}

// A table's title may start with a square bracket too.
bool looks_like_json(std::string_view opening) {
  opening = trim(opening);
  if (!opening.starts_with('[')) return opening.starts_with('{');
  opening = trim(opening.substr(1));
  return opening.starts_with('{') || opening.starts_with('[') || opening.starts_with(']');
}

void read_json_manifest(TextStream& text, std::string_view opening, const ManifestOptions& options,
                        const RowSink& sink) {
  opening = trim(opening);
  if (opening.starts_with('[')) return read_json_rows(text, options, sink);
  if (opens_container(opening, "\"utts\"", '{')) return read_espnet_manifest(text, options, sink);
  if (opens_container(opening, "\"samples\"", '[')) return read_deepspeech_samples(text, options, sink);
  if (is_json_lines(opening)) return read_json_rows(text, options, sink);
  read_espnet_manifest(text, options, sink);
}

void refuse_unknown_json(std::string_view name) {
  fail(R"({} is JSON, but no manifest: it has no "utts" (ESPnet), no "samples" (deepspeech.pytorch), and no rows with )"
       R"("audio_filepath" (NeMo) or "recording_id" (lhotse), one on each line or all in an array)",
       name);
}

}  // namespace ds::data
