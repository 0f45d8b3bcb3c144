#include "data/diarization/conversation_manifest.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/audio_file.h"
#include "data/audio/folder.h"
#include "data/diarization/rttm.h"
#include "data/diarization/timed_turns.h"
#include "data/manifests/csv_manifest.h"
#include "data/manifests/json_manifest.h"
#include "data/manifests/kaldi_directory.h"
#include "data/manifests/paths.h"
#include "data/shards/source.h"
#include "data/timed/pairs.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<ConversationRow>;

bool is_file(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable);
}

std::string extension_of(const fs::path& path) { return ascii_lower(without_gz(path).extension().string()); }

// The recordings of some RTTM files, with their channels joined as the audio's are.
class Annotations {
 public:
  explicit Annotations(const std::vector<Track<Turn>>& tracks) {
    require_one_file_each(tracks);
    for (const Track<Turn>& track : tracks) {
      const auto [place, is_new] = places_.try_emplace(track.recording, rows.size());
      if (is_new) rows.push_back({.id = track.recording, .file = track.file, .line = track.line});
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

void set_spans(const Uem& uem, Rows& rows) {
  std::map<std::string, std::vector<Interval>> spans;
  for (const Track<Interval>& track : uem.tracks)
    spans[track.recording].insert(spans[track.recording].end(), track.items.begin(), track.items.end());
  for (ConversationRow& row : rows) {
    row.annotation.spans = spans[row.id];
    row.annotation.missing_from = row.annotation.spans.empty() ? uem.name : "";
  }
}

void add_rttm_turns(const fs::path& rttm, const std::string& index, Rows& rows, const Warn& warn) {
  Annotations annotations(read_rttm(rttm, warn));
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

// `index` is wav.scp, whose neighbour is `kind`, or NAME.wav.scp, whose neighbour is NAME.`kind`.
fs::path neighbour_of(const fs::path& index, const std::string& kind) {
  fs::path name = without_gz(index).stem();
  if (name.extension() == ".wav") name = name.stem();
  return plain_or_gz(index.parent_path() / (name == "wav" ? kind : name.string() + '.' + kind));
}

Rows read_kaldi(const fs::path& index, const Uem* uem, const Warn& warn, const Pipes* pipes, int threads) {
  const auto beside = [&](const std::string& kind) { return neighbour_of(index, kind); };
  const KaldiDirectory directory =
      KaldiDirectory::read(index.parent_path(), KaldiDirectory::Source::audio, index, pipes, threads);
  Rows rows;
  for (const KaldiRecording& r : directory.recordings)
    rows.push_back(
        {.id = as_field(r.id), .audio = r.audio, .file = index.string(), .line = r.line, .problem = r.problem});

  if (is_file(beside("rttm"))) {
    for (const KaldiUtterance& segment : directory.utterances) {
      const bool inherited = segment.recording >= 0 && !rows[segment.recording].problem.empty();
      if (segment.problem.empty() || inherited) continue;
      warn(fmt::format("{} line {}: {}; the turns are taken from {}", directory.utterances_file, segment.line,
                       segment.problem, beside("rttm").string()));
    }
    add_rttm_turns(beside("rttm"), index.string(), rows, warn);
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
  if (uem == nullptr && is_file(beside("uem"))) set_spans(Uem::read({beside("uem").string()}), rows);
  return rows;
}

ConversationRow timed_row(const fs::path& audio, const fs::path& transcript, TimedText text, const Warn& warn) {
  TimedTurns found = turns_of_cues(transcript.string(), timed_for(audio, std::move(text)), warn);
  return {.id = as_field(audio.stem().string()),
          .audio = audio.string(),
          .file = transcript.string(),
          .line = 1,
          .annotation = {.turns = std::move(found.turns), .spans = std::move(found.spans)}};
}

Rows read_timed_file(const fs::path& transcript, const Warn& warn) {
  const TimedText text = read_timed_text(transcript);
  return {timed_row(recording_of(transcript, text), transcript, text, warn)};
}

// The recordings among `files` that have a timed transcript beside them.
Rows read_timed_pairs(const std::vector<fs::path>& files, const Warn& warn) {
  std::map<fs::path, std::set<std::string>> folders;
  for (const fs::path& file : files) {
    if (!file.filename().string().starts_with('.')) folders[file.parent_path()].insert(file.filename().string());
  }
  const bool has_transcripts = std::ranges::any_of(files, names_timed_text);
  Rows rows;
  for (const auto& [folder, names] : folders) {
    const TimedFiles timed(folder, names);
    for (const auto& [stem, audio] : recordings_among(names)) {
      try {
        if (const std::string name = timed.of(stem); !name.empty()) {
          rows.push_back(timed_row(folder / audio, folder / name, read_timed_text(folder / name), warn));
        } else if (has_transcripts) {
          warn(fmt::format("{} is left out: it has no turns", (folder / audio).string()));
        }
      } catch (const Error& error) {
        rows.push_back({.id = as_field(stem), .file = (folder / audio).string(), .problem = error.what()});
      }
    }
  }
  return rows;
}

// Every RTTM file under the folder, or `only_rttm` if it is given.
Rows read_folder(const fs::path& folder, const fs::path& only_rttm, const Uem* uem, const Warn& warn) {
  std::vector<Track<Turn>> tracks;
  if (!only_rttm.empty()) tracks = read_rttm(only_rttm, warn);
  std::vector<std::string> uem_files;
  std::multimap<std::string, fs::path> audio;
  const std::vector<fs::path> files = files_under(folder.empty() ? "." : folder, "folder");
  for (const fs::path& file : files) {
    if (file.filename().string().starts_with('.')) continue;
    if (only_rttm.empty() && extension_of(file) == ".rttm") {
      for (Track<Turn>& track : read_rttm(file, warn)) tracks.push_back(std::move(track));
    }
    if (uem == nullptr && extension_of(file) == ".uem" && (only_rttm.empty() || file.stem() == only_rttm.stem()))
      uem_files.push_back(file.string());
    if (names_audio(file)) audio.emplace(as_field(file.stem().string()), file);
  }
  const Uem own = Uem::read(uem_files);

  Rows rows = tracks.empty() && only_rttm.empty() ? read_timed_pairs(files, warn) : Rows();
  if (!rows.empty()) {
    if (!uem_files.empty()) set_spans(own, rows);
    return rows;
  }
  rows = Annotations(tracks).rows;
  std::map<std::string, int> recordings_in;
  for (const ConversationRow& row : rows) ++recordings_in[row.file];
  std::map<std::string, std::string> annotated_by;  // by the audio's stem
  const auto find_audio = [&](ConversationRow& row, const std::string& stem) {
    if (const auto [first, is_new] = annotated_by.try_emplace(stem, row.file); !is_new && audio.contains(stem)) {
      fail("both {} and {} have turns of {}; keep one, or join them", first->second, row.file,
           audio.find(stem)->second.string());
    }
    if (audio.count(stem) == 1) {
      row.audio = audio.find(stem)->second.string();
    } else {
      row.problem = fmt::format("{} audio files have its name, and one must", audio.count(stem));
    }
  };
  for (ConversationRow& row : rows) {
    const bool by_file_name = !audio.contains(row.id) && recordings_in[row.file] == 1;
    find_audio(row, by_file_name ? as_field(fs::path(row.file).stem().string()) : row.id);
  }
  // A UEM that replaces NAME.uem may cover other lists' recordings too, which are not silent for being absent here.
  for (const Track<Interval>& track : (uem != nullptr && only_rttm.empty() ? *uem : own).tracks) {
    if (!audio.contains(track.recording) || annotated_by.contains(track.recording)) continue;
    rows.push_back({.id = track.recording, .file = track.file, .line = track.line});
    find_audio(rows.back(), track.recording);
  }
  if (rows.empty()) fail("{} holds neither wav.scp nor RTTM turns", folder.string());
  for (const auto& [stem, file] : audio) {
    if (only_rttm.empty() && !annotated_by.contains(stem))
      warn(fmt::format("{} is left out: it has no turns", file.string()));
  }
  if (!uem_files.empty()) set_spans(own, rows);
  return rows;
}

Rows read_csv(const fs::path& path, const Warn& warn) {
  const std::vector<AnnotatedRow> lines = read_annotated_csv(path);
  if (lines.empty()) {
    fail(
        "{} lists no conversations: a CSV file needs the columns audio and rttm. To mix conversations from utterances "
        "of single speakers, use dsengine-data simulate or dsengine-train --simulate.",
        path.string());
  }
  std::map<std::string, int> uses;
  BaseFolder base(path.parent_path());
  for (const AnnotatedRow& line : lines) {
    ++uses[line.rttm];
    base.consider(line.audio);
    base.consider(line.rttm);
  }
  std::map<std::string, Annotations> read;
  Rows rows;
  for (const AnnotatedRow& line : lines) {
    ConversationRow& row = rows.emplace_back(ConversationRow{.id = as_field(fs::path(line.audio).stem().string()),
                                                             .audio = resolve_path(line.audio, base.path()),
                                                             .channel = line.channel,
                                                             .file = path.string(),
                                                             .line = line.line,
                                                             .problem = line.problem});
    const fs::path rttm = resolve_path(line.rttm, base.path());
    if (row.problem.empty() && !is_file(rttm)) row.problem = fmt::format("there is no file {}", rttm.string());
    if (!row.problem.empty()) continue;
    if (!read.contains(line.rttm)) read.try_emplace(line.rttm, read_rttm(rttm, warn));
    const Annotations& annotations = read.at(line.rttm);
    const bool its_own = uses[line.rttm] == 1 && annotations.rows.size() == 1;
    if (const ConversationRow* found = its_own ? &annotations.rows.front() : annotations.find(row.id)) {
      row.id = found->id;
      row.annotation = found->annotation;
    }
  }
  return rows;
}

Rows read_any(const fs::path& path, const Uem* uem, const Warn& warn, const Pipes* pipes, int threads) {
  const auto kaldi = [&](const fs::path& index) { return read_kaldi(index, uem, warn, pipes, threads); };
  if (std::error_code unreachable; fs::is_directory(path, unreachable)) {
    const fs::path index = plain_or_gz(path / "wav.scp");
    return is_file(index) ? kaldi(index) : read_folder(path, {}, uem, warn);
  }
  if (extension_of(path) == ".scp") return kaldi(path);
  if (names_timed_text(path)) return read_timed_file(path, warn);
  if (extension_of(path) != ".rttm") return read_csv(path, warn);
  const fs::path index = plain_or_gz(without_gz(path).replace_extension(".wav.scp"));
  return is_file(index) ? kaldi(index) : read_folder(path.parent_path(), path, uem, warn);
}

}  // namespace

Rows read_conversation_manifest(const fs::path& path, const Uem* uem, const Warn& warn, const Pipes* pipes,
                                int threads) {
  Rows rows = read_any(path, uem, warn, pipes, threads);
  if (rows.empty()) fail("{} lists no recordings", path.string());
  if (uem != nullptr) set_spans(*uem, rows);
  for (ConversationRow& row : rows) {
    if (row.problem.empty() && row.annotation.turns.empty() && row.annotation.spans.empty())
      row.problem = "no turn is given for this recording; if it is silent, list it in a UEM file";
  }
  return rows;
}

bool comes_with_rttm(const fs::path& path) {
  if (std::ranges::any_of(sources_of(path), &Source::is_shard)) return false;
  const auto is_rttm = [](const fs::path& file) { return extension_of(file) == ".rttm"; };
  if (std::error_code unreachable; fs::is_directory(path, unreachable)) {
    if (is_file(plain_or_gz(path / "wav.scp"))) return is_file(plain_or_gz(path / "rttm"));
    const std::vector<fs::path> files = files_under(path, "folder");
    return std::any_of(files.begin(), files.end(), is_rttm);
  }
  if (extension_of(path) == ".scp") return is_file(neighbour_of(path, "rttm"));
  if (is_rttm(path)) return true;
  // A pipe can be read only once.
  return is_file(path) && !looks_like_json(TextStream(path).peek(4096)) && !read_annotated_csv(path).empty();
}

}  // namespace ds::data
