#include "data/diarization/conversation_manifest.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/strings.h"
#include "data/audio/audio_file.h"
#include "data/audio/folder.h"
#include "data/diarization/rttm.h"
#include "data/kaldi/directory.h"
#include "data/manifests/csv_reader.h"
#include "data/manifests/paths.h"
#include "data/text/text_file.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<ConversationRow>;

bool is_file(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable);
}

std::string extension_of(const fs::path& path) { return ascii_lower(path.extension().string()); }

// The recordings of some RTTM and UEM files, with their channels joined as the audio's are.
class Annotations {
 public:
  void add_rttm(const fs::path& path) {
    for (const Track<Turn>& track : read_rttm(path)) {
      const auto [place, is_new] = places_.try_emplace(track.recording, rows.size());
      if (is_new) rows.push_back({.id = track.recording, .file = path.string(), .line = track.line});
      std::vector<Turn>& turns = rows[place->second].annotation.turns;
      turns.insert(turns.end(), track.items.begin(), track.items.end());
    }
  }

  const ConversationRow* find(const std::string& id) const {
    const auto place = places_.find(id);
    return place == places_.end() ? nullptr : &rows[place->second];
  }

  Rows rows;  // with no audio

 private:
  std::map<std::string, size_t> places_;
};

void add_spans(const fs::path& uem, Rows& rows) {
  std::multimap<std::string, std::vector<Interval>> spans;
  for (Track<Interval>& track : read_uem(uem)) spans.emplace(track.recording, std::move(track.items));
  for (ConversationRow& row : rows) {
    for (auto [found, end] = spans.equal_range(row.id); found != end; ++found)
      row.annotation.spans.insert(row.annotation.spans.end(), found->second.begin(), found->second.end());
  }
}

void add_rttm_turns(const fs::path& rttm, const std::string& index, Rows& rows) {
  Annotations annotations;
  annotations.add_rttm(rttm);
  std::set<std::string> listed;
  for (ConversationRow& row : rows) {
    listed.insert(row.id);
    if (const ConversationRow* found = annotations.find(row.id)) row.annotation = found->annotation;
  }
  for (ConversationRow& row : annotations.rows) {
    if (listed.contains(row.id)) continue;
    row.problem = fmt::format("it is not in {}", index);
    rows.push_back(std::move(row));
  }
}

// A bad segment spoils its whole recording, since its speech would be learnt as silence.
void add_segment_turns(const KaldiDirectory& directory, Rows& rows) {
  for (const KaldiUtterance& segment : directory.utterances) {
    std::string problem = segment.problem.empty() && segment.speaker.empty() ? "it is not in utt2spk" : segment.problem;
    if (segment.recording < 0) {
      rows.push_back({.id = segment.id, .file = directory.utterances_file, .line = segment.line, .problem = problem});
      continue;
    }
    ConversationRow& row = rows[segment.recording];
    if (!row.problem.empty()) continue;
    try {
      if (!problem.empty()) throw Error(problem);
      const double end = segment.end ? *segment.end : probe_audio(row.audio).seconds();
      row.annotation.turns.push_back({segment.speaker, segment.start, end});
    } catch (const Error& error) {
      row.problem = fmt::format("{} line {}: {}", directory.utterances_file, segment.line, error.what());
    }
  }
}

// `index` is wav.scp, or NAME.wav.scp beside NAME.rttm.
Rows read_kaldi(const fs::path& index, const Warn& warn) {
  fs::path name = index.stem();
  if (name.extension() == ".wav") name = name.stem();
  const auto beside = [&](const std::string& kind) {
    return index.parent_path() / (name == "wav" ? kind : name.string() + '.' + kind);
  };
  const KaldiDirectory directory = KaldiDirectory::read(index.parent_path(), KaldiDirectory::Source::audio, index);
  Rows rows;
  for (const KaldiRecording& r : directory.recordings)
    rows.push_back({.id = r.id, .audio = r.audio, .file = index.string(), .line = r.line, .problem = r.problem});

  if (is_file(beside("rttm"))) {
    for (const KaldiUtterance& segment : directory.utterances) {
      const bool inherited = segment.recording >= 0 && !rows[segment.recording].problem.empty();
      if (segment.problem.empty() || inherited) continue;
      warn(fmt::format("{} line {}: {}; the turns are taken from {}", directory.utterances_file, segment.line,
                       segment.problem, beside("rttm").string()));
    }
    add_rttm_turns(beside("rttm"), index.string(), rows);
  } else if (directory.utterances_file != directory.recordings_file) {
    add_segment_turns(directory, rows);
  } else {
    fail("{} does not say who spoke when: it needs {} beside it, or segments and utt2spk", index.string(),
         beside("rttm").filename().string());
  }
  for (const KaldiStrayLine& stray : directory.stray_lines) {
    if (!stray.only_unused)
      rows.push_back({.id = stray.key, .file = stray.file, .line = stray.line, .problem = stray.problem});
  }
  if (is_file(beside("uem"))) add_spans(beside("uem"), rows);
  return rows;
}

bool has_audio_extension(const fs::path& path) {
  static const std::set<std::string> kExtensions = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".aiff", ".aif"};
  return kExtensions.contains(extension_of(path));
}

// Every RTTM file under the folder, or `only_rttm` if it is given.
Rows read_folder(const fs::path& folder, const fs::path& only_rttm, const Warn& warn) {
  const std::vector<fs::path> files = files_under(folder.empty() ? "." : folder, "folder");
  const auto chosen = [&](const fs::path& file, const char* extension) {
    return extension_of(file) == extension && (only_rttm.empty() || file.stem() == only_rttm.stem());
  };
  Annotations annotations;
  if (!only_rttm.empty()) annotations.add_rttm(only_rttm);
  std::multimap<std::string, fs::path> audio;
  for (const fs::path& file : files) {
    if (file.filename().string().starts_with('.')) continue;
    if (only_rttm.empty() && chosen(file, ".rttm")) annotations.add_rttm(file);
    if (has_audio_extension(file)) audio.emplace(as_field(file.stem().string()), file);
  }
  if (annotations.rows.empty()) fail("{} holds neither wav.scp nor RTTM turns", folder.string());

  Rows rows = std::move(annotations.rows);
  std::map<std::string, int> recordings_in;
  for (const ConversationRow& row : rows) ++recordings_in[row.file];
  std::set<std::string> used;
  for (ConversationRow& row : rows) {
    const bool by_file_name = !audio.contains(row.id) && recordings_in[row.file] == 1;
    const std::string stem = by_file_name ? as_field(fs::path(row.file).stem().string()) : row.id;
    used.insert(stem);
    if (audio.count(stem) == 1) {
      row.audio = audio.find(stem)->second.string();
    } else {
      row.problem = fmt::format("{} audio files have its name, and one must", audio.count(stem));
    }
  }
  for (const auto& [stem, file] : audio) {
    if (only_rttm.empty() && !used.contains(stem)) warn(fmt::format("{} is left out: it has no turns", file.string()));
  }
  for (const fs::path& file : files) {
    if (chosen(file, ".uem")) add_spans(file, rows);
  }
  return rows;
}

struct CsvRow {
  int64_t line;
  std::string audio, rttm;
};

std::vector<CsvRow> csv_rows(const fs::path& path) {
  const std::string text = read_text_file(path);
  for (const char delimiter : std::string_view(",;\t|")) {
    CsvReader reader(text, delimiter, [](std::string_view) { return true; });
    std::vector<CsvRow> rows;
    size_t audio = 0, rttm = 1;
    bool started = false;
    for (CsvRecord record; reader.next(record);) {
      const auto column = [&record](std::string_view name) -> size_t {
        const auto is_it = [name](const std::string& field) { return ascii_lower(field) == name; };
        return std::find_if(record.fields.begin(), record.fields.end(), is_it) - record.fields.begin();
      };
      if (std::max(column("audio"), column("rttm")) < record.fields.size()) {
        audio = column("audio");
        rttm = column("rttm");
        started = true;
        continue;
      }
      record.fields.resize(std::max({record.fields.size(), audio + 1, rttm + 1}));
      started = started || extension_of(record.fields[rttm]) == ".rttm";
      if (started) rows.push_back({record.line, record.fields[audio], record.fields[rttm]});
    }
    if (started) return rows;
  }
  fail(
      "{} lists no conversations: a CSV file needs the columns audio and rttm. To mix conversations from utterances "
      "of single speakers, use dsengine-data simulate or dsengine-train --simulate.",
      path.string());
}

Rows read_csv(const fs::path& path) {
  const std::vector<CsvRow> lines = csv_rows(path);
  std::map<std::string, int> uses;
  for (const CsvRow& line : lines) ++uses[line.rttm];
  std::map<std::string, Annotations> read;
  Rows rows;
  for (const CsvRow& line : lines) {
    ConversationRow& row = rows.emplace_back(ConversationRow{.id = as_field(fs::path(line.audio).stem().string()),
                                                             .audio = resolve_path(line.audio, path.parent_path()),
                                                             .file = path.string(),
                                                             .line = line.line});
    const fs::path rttm = resolve_path(line.rttm, path.parent_path());
    if (line.audio.empty() || line.rttm.empty()) {
      row.problem = "the row must name an audio file and an RTTM file";
    } else if (!is_file(rttm)) {
      row.problem = fmt::format("there is no file {}", rttm.string());
    } else {
      const auto [entry, is_new] = read.try_emplace(line.rttm);
      Annotations& annotations = entry->second;
      if (is_new) annotations.add_rttm(rttm);
      const bool its_own = uses[line.rttm] == 1 && annotations.rows.size() == 1;
      if (const ConversationRow* found = its_own ? &annotations.rows.front() : annotations.find(row.id)) {
        row.id = found->id;
        row.annotation = found->annotation;
      }
    }
  }
  return rows;
}

Rows read_any(const fs::path& path, const Warn& warn) {
  std::error_code unreachable;
  if (fs::is_directory(path, unreachable))
    return is_file(path / "wav.scp") ? read_kaldi(path / "wav.scp", warn) : read_folder(path, {}, warn);
  if (extension_of(path) == ".scp") return read_kaldi(path, warn);
  if (extension_of(path) != ".rttm") return read_csv(path);
  const fs::path index = fs::path(path).replace_extension(".wav.scp");
  return is_file(index) ? read_kaldi(index, warn) : read_folder(path.parent_path(), path, warn);
}

}  // namespace

Rows read_conversation_manifest(const fs::path& path, const Warn& warn) {
  Rows rows = read_any(path, warn);
  if (rows.empty()) fail("{} lists no recordings", path.string());
  for (ConversationRow& row : rows) {
    if (row.problem.empty() && row.annotation.turns.empty()) row.problem = "no turn is given for this recording";
  }
  return rows;
}

}  // namespace ds::data
