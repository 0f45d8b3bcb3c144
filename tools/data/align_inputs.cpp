#include "tools/data/align_inputs.h"

#include <algorithm>
#include <map>

#include "common/outputs.h"
#include "data/audio/folder.h"
#include "data/manifests/paths.h"
#include "data/text/written_transcript.h"
#include "data/timed/pairs.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

class RecordingList {
 public:
  void add(data::ManifestRow row, const std::string& manifest) {
    if (!row.text_file.empty()) row.text_file = data::resolve_path(row.text_file, row.base);
    // A cue's times only put it in order, so wrong ones do no harm.
    if (!row.text.empty() && data::names_timed_text(row.file)) row.problem.clear();
    if (row.problem.empty() && row.audio.empty())
      row.problem = "only audio files can be aligned, and no commands or features";
    if (!row.problem.empty()) {
      const std::string& file = row.file.empty() ? manifest : row.file;
      recordings.push_back(
          {.audio = row.line > 0 ? fmt::format("{} line {}", file, row.line) : file, .problem = row.problem});
      return;
    }
    const std::string audio = row.audio_is_resolved ? row.audio : data::resolve_path(row.audio, row.base).string();
    std::error_code reported_on_reading;
    const std::string place = std::filesystem::weakly_canonical(audio, reported_on_reading);
    const auto [known, is_new] =
        places_.try_emplace({place.empty() ? audio : place, row.channel}, recordings.size(), manifest);
    if (known->second.second != manifest)
      fail<UsageError>("both {} and {} have a text of {}; give one of them", known->second.second, manifest, audio);
    if (is_new) {
      recordings.push_back({.audio = audio, .channel = row.channel});
      outputs::note_input(audio);
    }
    if (!row.text_file.empty()) outputs::note_input(row.text_file);
    recordings[known->second.first].parts.push_back(std::move(row));
  }

  std::vector<LongRecording> recordings;

 private:
  // By path and channel: its place among the recordings, and the manifest that names it.
  std::map<std::pair<std::string, std::string>, std::pair<size_t, std::string>> places_;
};

}  // namespace

RoughText LongRecording::text() const {
  RoughText all;
  for (const data::ManifestRow& part : parts) {
    if (part.text_file.empty()) {
      all.add(part.text, part.speaker);
    } else if (data::names_timed_text(part.text_file)) {
      for (const data::Cue& cue : data::read_timed_text(part.text_file).cues)
        all.add(cue.text, cue.speaker.empty() ? part.speaker : cue.speaker);
    } else {
      all.add(data::read_transcript(part.text_file), part.speaker);
    }
  }
  if (all.words.empty()) fail("its text has no words");
  return all;
}

std::vector<LongRecording> long_recordings_in(const std::vector<std::string>& operands) {
  RecordingList list;
  if (std::ranges::none_of(operands, data::names_audio)) {
    for (const std::string& manifest : operands) {
      if (data::is_read_with_another(manifest, operands)) continue;
      data::read_manifest(manifest, [&](data::ManifestRow row) { list.add(std::move(row), manifest); }, {.warn = warn});
    }
  } else if (operands.size() == 2 && !data::names_audio(operands[1])) {
    list.add({.audio = operands[0], .text_file = operands[1]}, operands[1]);
  } else {
    fail<UsageError>("give one recording and then its text, or give a folder of such pairs or a manifest");
  }
  for (LongRecording& recording : list.recordings)
    std::ranges::stable_sort(recording.parts, {}, &data::ManifestRow::start);
  return std::move(list.recordings);
}

}  // namespace ds::cli
