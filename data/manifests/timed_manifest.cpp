#include "data/manifests/timed_manifest.h"

#include <algorithm>

#include "data/audio/audio_file.h"
#include "data/text/written_transcript.h"
#include "data/timed/pairs.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// A clip that was cut from a film may keep the film's times. Bad audio is reported with its rows.
bool has_times_of_another(const fs::path& audio, const TimedText& text) try {
  constexpr double kOvershoot = 0.5;
  const double length = probe_audio(audio.string()).seconds();
  return length <= kMaxClipSeconds &&
         std::ranges::all_of(text.cues, [&](const Cue& cue) { return cue.end > length + kOvershoot; });
} catch (const Error&) {
  return false;
}

}  // namespace

void read_timed_manifest(TextStream& transcript, const ManifestOptions& options, const RowSink& sink) {
  const fs::path path = transcript.name(), folder = path.parent_path();
  TimedText text = read_timed_text(transcript);
  if (text.cues.empty()) fail("{} has no cue with speech", transcript.name());
  fs::path audio = recording_stem_of(path);
  if (options.needs_speech) audio = recording_of(path, text);
  if (const fs::path inside = audio.lexically_relative(folder); !inside.empty()) audio = inside;
  TimedPairReader(folder, options, sink).add_cues(audio, transcript.name(), std::move(text));
}

void TimedPairReader::read(const fs::path& audio, const fs::path& transcript) {
  const std::string file = root_ / transcript;
  TimedText text;
  try {
    text = read_timed_text(file);
    if (text.cues.empty()) fail("{} has no cue with speech", file);
  } catch (const Error& error) {
    return sink_({.audio = audio, .problem = error.what()});
  }
  const auto ends_it = [&](std::string_view ending) { return file.ends_with(ending); };
  if (std::ranges::any_of(kTranscriptEndings, ends_it) && has_times_of_another(root_ / audio, text)) {
    note(file, "no cue fits into the recording, so its times are not used, and the row is the whole recording");
    return sink_({.audio = audio, .text_file = transcript});
  }
  add_cues(audio, file, std::move(text));
}

void TimedPairReader::add_cues(const fs::path& audio, const std::string& file, TimedText text) {
  text = timed_for(audio, std::move(text));
  for (const std::string& remark : text.notes) note(file, remark);
  if (const std::vector<int64_t> lines = lines_with_crosstalk(text.cues); !lines.empty())
    options_.warn(fmt::format("{}: different speakers overlap in {}; these cues are used", file, named_lines(lines)));
  for (Cue& cue : text.cues) {
    sink_({.file = file,
           .line = cue.line,
           .audio = audio,
           .start = cue.start,
           .end = cue.end,
           .text = std::move(cue.text),
           .speaker = std::move(cue.speaker),
           .problem = std::move(cue.problem)});
  }
}

void TimedPairReader::note(const std::string& file, const std::string& text) {
  if (noted_.insert(text).second) options_.warn(fmt::format("{}: {}", file, text));
}

}  // namespace ds::data
