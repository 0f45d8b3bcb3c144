#include "tools/data/sentences.h"

#include "common/file.h"
#include "common/outputs.h"
#include "common/text_file.h"
#include "data/manifests/manifest.h"
#include "data/manifests/paths.h"
#include "data/shards/source_reader.h"
#include "data/text/unicode.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

// It is not opened, but is no less a part of the corpus.
void note_speech_of(const std::string& manifest) {
  const auto note = [](const data::ManifestRow& row) {
    for (const std::string& speech : {row.audio, row.features}) {
      const std::string file(data::archive_of(speech));
      outputs::note_input(row.audio_is_resolved ? std::filesystem::path(file) : data::resolve_path(file, row.base));
    }
  };
  for (const bool prefers_features : {false, true}) {
    try {
      data::read_manifest(manifest, note, {.needs_text = false, .prefers_features = prefers_features});
    } catch (const Error&) {
      return;  // it has only text, or a fault that reading the text will name
    }
  }
}

}  // namespace

void SentenceSources::describe(OptionList& list) {
  list.add("manifest", manifests, "Manifests whose transcripts to learn from; their audio is not opened");
  list.add("text", text_files, "Text files with a sentence on each line");
  skips.describe(list);
}

void SentenceSources::require_some() const {
  if (manifests.empty() && text_files.empty()) fail<UsageError>("give --manifest or --text");
}

void SentenceSources::claim_output(const std::string& out) const {
  if (out.empty()) fail<UsageError>("--out is required");
  std::error_code absent;
  for (const std::string& manifest : manifests) {
    for (const data::Source& source : data::sources_of(manifest)) {
      outputs::note_input(source.path);
      outputs::note_input(source.companion);
      if (std::filesystem::is_regular_file(out, absent) && !source.is_shard() && !is_device_or_pipe(source.path))
        note_speech_of(source.path);
    }
  }
  for (const std::string& file : text_files) outputs::note_input(file);
  outputs::add({.name = "--out", .path = out});
  outputs::check_all();
}

void SentenceSources::read(const std::function<void(const std::string&)>& take) const {
  int64_t lines = 0, skipped = 0;
  const auto add = [&](std::string_view file, int64_t line, const std::function<std::string()>& normalized) {
    ++lines;
    try {
      take(normalized());
    } catch (const Error& error) {
      ++skipped;
      if (skips.strict) fail("{} line {}: {}", file, line, error.what());
      warn(fmt::format("skipped {} line {}: {}", file, line, error.what()));
    }
  };
  for (const std::string& manifest : manifests) {
    if (data::is_read_with_another(manifest, manifests)) continue;
    data::SourceReader reader;
    for (const data::Source& source : data::sources_of(manifest)) {
      const auto take_row = [&](const data::ManifestRow& row) {
        add(row.file.empty() ? source.lister().native() : row.file, row.line, [&] {
          if (!row.problem.empty()) throw Error(row.problem);
          return data::transcript_of(row);
        });
      };
      reader.read(source, take_row, {.needs_speech = false, .warn = warn});
    }
  }
  for (const std::string& file : text_files) {
    TextStream text(file);
    for (std::string_view line; text.next_line(line);)
      add(file, text.line_number(), [&] { return data::normalize_text(line); });
  }
  outputs::check_all();
  skips.require_within("the text", skipped, lines);
}

}  // namespace ds::cli
