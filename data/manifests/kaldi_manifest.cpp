#include "data/manifests/kaldi_manifest.h"

#include <algorithm>
#include <map>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/kaldi/table.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;
using Source = KaldiDirectory::Source;

bool holds(const fs::path& folder, const char* name) {
  std::error_code unreachable;
  return fs::exists(plain_or_gz(folder / name), unreachable);
}

// A title such as "Recorded at 10:30" names no archive.
bool names_a_matrix(const TableLine& line) {
  try {
    const MatrixPlace place = MatrixPlace::parse(line.value);
    return place.offset && place.path.find_first_of("./") != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

void read_texts_alone(const fs::path& file, const RowSink& sink) {
  const std::string text = read_text_file(file);
  for (const TableLine& line : table_lines(text))
    sink({.file = file.string(), .line = line.number, .id = std::string(line.key), .text = std::string(line.value)});
}

// A malformed line counts as a bad row. Lines about what the directory does not list share a warning.
void report_stray_lines(const KaldiDirectory& directory, const Warn& warn, const RowSink& sink) {
  std::map<std::string_view, std::pair<const KaldiStrayLine*, int64_t>> unused;
  for (const KaldiStrayLine& stray : directory.stray_lines) {
    if (stray.only_unused) {
      ++unused.try_emplace(stray.file, &stray, 0).first->second.second;
    } else {
      sink({.file = stray.file, .line = stray.line, .id = stray.key, .problem = stray.problem});
    }
  }
  for (const auto& [file, tally] : unused) {
    const KaldiStrayLine& first = *tally.first;
    warn(fmt::format("{}: {} not used, such as line {} (\"{:.80}\"): {}", file, counted(tally.second, "line"),
                     first.line, first.key, first.problem));
  }
}

}  // namespace

bool is_kaldi_directory(const fs::path& folder, const ManifestOptions& options) {
  return holds(folder, "wav.scp") || holds(folder, "feats.scp") || (!options.needs_speech && holds(folder, "text"));
}

void read_kaldi_directory(const fs::path& folder, const ManifestOptions& options, const RowSink& sink) {
  const bool has_audio = holds(folder, "wav.scp"), has_features = holds(folder, "feats.scp");
  if (has_features && (options.prefers_features || !has_audio))
    return read_kaldi_index(plain_or_gz(folder / "feats.scp"), Source::features, options, sink);
  read_kaldi_index(plain_or_gz(folder / "wav.scp"), Source::audio, options, sink);
}

std::optional<Source> kaldi_index_kind(const fs::path& path, std::string_view text) {
  constexpr size_t kOpeningBytes = 4096;
  const std::vector<TableLine> lines = table_lines(text.substr(0, text.find('\n', kOpeningBytes)));
  // The lines of a wav.scp may name places in an archive too.
  const std::string name = ascii_lower(without_gz(path).filename().string());
  if (name.ends_with(".scp") && name.find("wav.") != std::string::npos) return Source::audio;
  if (2 * std::count_if(lines.begin(), lines.end(), names_a_matrix) > std::ssize(lines)) return Source::features;
  if (!name.ends_with(".scp")) return std::nullopt;
  return name.starts_with("feats") ? Source::features : Source::audio;
}

void read_kaldi_index(const fs::path& index, Source source, const ManifestOptions& options, const RowSink& sink) {
  const fs::path folder = index.parent_path(), text_file = plain_or_gz(folder / "text");
  if (options.needs_text && !holds(folder, "text"))
    fail("{} has no transcripts: {} does not exist", index.string(), text_file.string());
  if (!options.needs_speech) return read_texts_alone(text_file, sink);

  KaldiDirectory directory = KaldiDirectory::read(folder, source, index, options.pipes, options.threads);
  if (directory.utterances.empty()) fail("{} is empty", directory.utterances_file);
  for (KaldiUtterance& utterance : directory.utterances) {
    if (utterance.problem.empty() && options.needs_text && !utterance.text)
      utterance.problem = fmt::format("it has no line in {}", text_file.string());
    const KaldiRecording none, &recording = utterance.recording >= 0 ? directory.recordings[utterance.recording] : none;
    sink({.file = directory.utterances_file,
          .line = utterance.line,
          .id = std::move(utterance.id),
          .audio = recording.audio,
          .audio_is_resolved = true,
          .channel = std::move(utterance.channel),
          .side = recording.side,
          .start = utterance.start,
          .end = utterance.end,
          .features = std::move(utterance.features),
          .text = std::move(utterance.text).value_or(""),
          .speaker = std::move(utterance.speaker),
          .problem = std::move(utterance.problem)});
  }
  report_stray_lines(directory, options.warn, sink);
}

}  // namespace ds::data
