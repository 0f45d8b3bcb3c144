#include "data/manifests/lhotse_manifest.h"

#include <algorithm>

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// lhotse names a pair as corpus_recordings_train.jsonl.gz and corpus_supervisions_train.jsonl.gz.
fs::path lhotse_partner(const fs::path& path, std::string_view kind, std::string_view other_kind) {
  std::string name = without_gz(path).filename().string();
  const size_t at = name.rfind(kind);
  if (at == std::string::npos) return {};
  const fs::path partner = plain_or_gz(path.parent_path() / name.replace(at, kind.size(), other_kind));
  std::error_code unreachable;
  return fs::exists(partner, unreachable) ? partner : fs::path();
}

[[noreturn]] void refuse_lone_file(const fs::path& path, std::string_view kind, std::string_view other_kind) {
  fail(R"({0} holds lhotse's {1}, but no {2} are beside it: their file has the same name, with "{2}" for "{1}")",
       path.string(), kind, other_kind);
}

double required_seconds(const JsonFields& fields, const char* key) {
  const std::optional<double> seconds = fields.seconds(key);
  if (!seconds) fail("\"{}\" is missing", key);
  return *seconds;
}

// Hands over the row whether or not `fill` finds fault with it.
template <class Fill>
void emit_row(const RowSink& sink, ManifestRow row, const Fill& fill) {
  try {
    if (row.problem.empty()) fill(row);
  } catch (const Error& error) {
    row.problem = error.what();
  }
  sink(std::move(row));
}

}  // namespace

fs::path supervisions_beside(const fs::path& recordings) {
  return lhotse_partner(recordings, "recordings", "supervisions");
}

bool LhotseReader::take(const JsonRecord& record) {
  const JsonFields& fields = record.fields;
  if (fields.has("supervisions") || fields.has("tracks") || fields.has("feat_value")) {
    add_cut(record);
  } else if (fields.has("sources")) {
    recordings_file_ = path_;
    add_recording(record, path_);
  } else if (fields.has("recording_id") && fields.has("start")) {
    if (recordings_file_.empty() && options_.needs_speech) read_recordings();
    add_supervision(record, path_);
  } else {
    return false;
  }
  return true;
}

void LhotseReader::finish() {
  if (recordings_file_ != path_) return;
  const fs::path file = supervisions_beside(path_);
  if (file.empty()) refuse_lone_file(path_, "recordings", "supervisions");
  TextStream text(file);
  for_each_json_record(text, [&](const JsonRecord& record) { add_supervision(record, file); });
}

void LhotseReader::read_recordings() {
  recordings_file_ = lhotse_partner(path_, "supervisions", "recordings");
  if (recordings_file_.empty()) refuse_lone_file(path_, "supervisions", "recordings");
  TextStream text(recordings_file_);
  for_each_json_record(text, [&](const JsonRecord& record) { add_recording(record, recordings_file_); });
}

LhotseReader::Recording LhotseReader::recording_of(const JsonFields& fields, const std::string& cut_id) const {
  Recording recording;
  try {
    for (const JsonFields& transform : fields.objects("transforms")) {
      if (const std::string name = transform.text({"name"}).value_or(""); name != "Resample")
        fail("its recording has the transform \"{:.40}\", which is not applied; augment in training instead", name);
    }
    for (const JsonFields& source : fields.objects("sources")) {
      std::string type = source.text({"type"}).value_or("");
      const bool is_in_shar = type == "shar" && is_shar_;
      if (type != "file" && type != "command" && !is_in_shar)
        fail("its audio is of the type \"{:.40}\", but only files and commands are read", type);
      std::string place = is_in_shar ? cut_id : source.text({"source"}).value_or("");
      if (place.empty()) fail("its recording names no audio file");
      recording.sources.push_back({std::move(type), std::move(place), source.integers("channels")});
    }
    if (recording.sources.empty()) fail("its recording has no sources");
  } catch (const Error& error) {
    recording.problem = error.what();
  }
  return recording;
}

void LhotseReader::add_recording(const JsonRecord& record, const fs::path& file) {
  std::string id;
  try {
    if (!record.problem.empty()) throw Error(record.problem);
    id = record.fields.text({"id"}).value_or("");
    if (id.empty()) fail("the recording has no \"id\"");
    if (!recordings_.try_emplace(id, recording_of(record.fields)).second) fail("an earlier recording has the same id");
  } catch (const Error& error) {
    sink_({.file = file.string(), .line = record.line, .id = id, .problem = error.what()});
  }
}

// A recording's channels may be spread over its sources.
void LhotseReader::set_audio(const Recording& recording, const std::vector<int>& channels, ManifestRow& row) {
  if (!recording.problem.empty()) throw Error(recording.problem);
  for (const Source& source : recording.sources) {
    const std::vector<int>& held = source.channels;
    const bool takes_all = channels.empty() || held.empty() ? recording.sources.size() == 1 : channels == held;
    const auto only = channels.size() == 1 ? std::find(held.begin(), held.end(), channels[0]) : held.end();
    if (!takes_all && only == held.end()) continue;
    if (!takes_all) row.channel = std::to_string(only - held.begin());
    (source.type == "command" ? row.command : row.audio) = source.place;
    return;
  }
  fail("its channels are neither one channel of its recording nor all those of one file");
}

void LhotseReader::set_words(const JsonFields& supervision, ManifestRow& row) const {
  row.id = supervision.text({"id"}).value_or("");
  row.speaker = supervision.text({"speaker"}).value_or("");
  if (supervision.has("language")) row.language = supervision.any_text("language");
  if (options_.needs_text && !supervision.has("text")) fail("the supervision has no \"text\"");
  row.text = supervision.text({"text"}).value_or("");
}

void LhotseReader::add_supervision(const JsonRecord& record, const fs::path& file) {
  const JsonFields& fields = record.fields;
  emit_row(sink_, {.file = file.string(), .line = record.line, .problem = record.problem}, [&](ManifestRow& row) {
    set_words(fields, row);
    if (!options_.needs_speech) return;
    const std::string id = fields.text({"recording_id"}).value_or("");
    const auto recording = recordings_.find(id);
    if (recording == recordings_.end()) fail("the recording \"{:.80}\" is not in {}", id, recordings_file_.string());
    set_audio(recording->second, fields.integers("channel"), row);
    row.set_span(required_seconds(fields, "start"), required_seconds(fields, "duration"));
  });
}

// The supervisions of a cut count their time from its start.
void LhotseReader::add_cut(const JsonRecord& record) {
  constexpr double kRounding = 0.01;
  const JsonFields& cut = record.fields;
  ManifestRow bad{.line = record.line};
  std::vector<JsonFields> supervisions;
  Recording recording{.problem = "the cut has no recording, and lhotse's stored features are not read"};
  try {
    bad.id = cut.text({"id"}).value_or("");
    if (cut.has("tracks")) fail("the cut is a mix, or is padded; only plain cuts are read");
    supervisions = cut.objects("supervisions");
    if (supervisions.empty()) fail("the cut has no supervisions");
    for (const JsonFields& fields : cut.objects("recording")) recording = recording_of(fields, bad.id);
  } catch (const Error& error) {
    bad.problem = error.what();
    return sink_(std::move(bad));
  }
  for (const JsonFields& supervision : supervisions) {
    emit_row(sink_, {.line = record.line}, [&](ManifestRow& row) {
      set_words(supervision, row);
      if (!options_.needs_speech) return;
      const double start = required_seconds(supervision, "start"), duration = required_seconds(supervision, "duration");
      if (start < -kRounding || start + duration > required_seconds(cut, "duration") + kRounding)
        fail("the supervision reaches outside its cut");
      set_audio(recording, (cut.has("channel") ? cut : supervision).integers("channel"), row);
      row.set_span(required_seconds(cut, "start") + std::max(start, 0.0), duration);
    });
  }
}

}  // namespace ds::data
