#include "tools/eval/score_turns.h"

#include <algorithm>

#include "data/diarization/rttm.h"
#include "tools/cli/console.h"
#include "tools/eval/der_page.h"
#include "tools/eval/input_files.h"

namespace ds::cli {
namespace {

using data::Interval;
using data::Turn;

template <class Item>
class TrackIndex {
 public:
  explicit TrackIndex(const std::vector<data::Track<Item>>& tracks) {
    for (const data::Track<Item>& track : tracks) {
      std::vector<Item>& items = recordings_[track.recording][track.channel];
      items.insert(items.end(), track.items.begin(), track.items.end());
    }
  }

  size_t channels(const std::string& recording) const {
    return recordings_.contains(recording) ? recordings_.at(recording).size() : 0;
  }

  // Those of the channel. Tools disagree on what to call an only channel, so if `is_only` any other name will do.
  std::vector<Item> items(const std::string& recording, const std::string& channel, bool is_only) const {
    if (!recordings_.contains(recording)) return {};
    const auto& channels = recordings_.at(recording);
    if (channels.contains(channel)) return channels.at(channel);
    std::vector<Item> all;
    if (!is_only) return all;
    for (const auto& other : channels) all.insert(all.end(), other.second.begin(), other.second.end());
    return all;
  }

 private:
  std::map<std::string, std::map<std::string, std::vector<Item>>> recordings_;
};

std::vector<data::Track<Turn>> tracks_of(const std::vector<TextFile>& files, const Warn& tell) {
  std::vector<data::Track<Turn>> tracks;
  for (const TextFile& file : files) {
    for (data::Track<Turn>& track : data::parse_rttm(file.path, file.text, tell)) tracks.push_back(std::move(track));
  }
  data::require_one_file_each(tracks);
  return tracks;
}

}  // namespace

RecordingScore score_recording(const std::vector<Turn>& reference, const std::vector<Turn>& hypothesis,
                               std::vector<Interval> spans, const EvalOptions& options, double chunk_seconds) {
  if (spans.empty()) spans = {extent_of(reference)};
  RecordingScore score{.reference_speakers = std::ssize(data::speakers_of(reference)),
                       .hypothesis_speakers = std::ssize(data::speakers_of(hypothesis))};
  if (!options.page.empty()) score.lanes = mapped_lanes(reference, hypothesis, spans);
  if (chunk_seconds == 0) {
    score.errors = count_speaker_errors(reference, hypothesis, spans, options.der);
    return score;
  }
  const double end = std::max(extent_of(reference).end, extent_of(hypothesis).end);
  for (int chunk = 0; chunk * chunk_seconds < end; ++chunk) {
    std::vector<Interval> inside = spans;
    for (Interval& span : inside)
      span = {std::max(span.start, chunk * chunk_seconds), std::min(span.end, (chunk + 1) * chunk_seconds)};
    score.errors += count_speaker_errors(reference, hypothesis, inside, options.der);
  }
  return score;
}

DerReport score_rttm(const std::vector<TextFile>& reference, const std::vector<TextFile>& hypothesis,
                     const std::optional<data::Uem>& uem, const EvalOptions& options) {
  const auto references = tracks_of(reference, warn), hypotheses = tracks_of(hypothesis, nullptr);
  const std::string reference_name = name_of(reference, "--ref"), hypothesis_name = name_of(hypothesis, "--hyp");
  if (references.empty()) fail("there are no SPEAKER lines in {}", reference_name);
  const TrackIndex<Turn> said(references), heard(hypotheses);
  const TrackIndex<Interval> scored(uem.value_or(data::Uem()).tracks);
  const auto unmatched = [&](const data::Track<Turn>& track, const std::string& other, std::string_view consequence) {
    const std::string problem = fmt::format("{} line {}: the recording \"{}\", channel {}, is not in {}", track.file,
                                            track.line, track.recording, track.channel, other);
    if (options.skips.strict) throw Error(problem);
    warn(fmt::format("{}, so {}", problem, consequence));
  };
  for (const data::Track<Turn>& track : hypotheses) {
    const bool is_only = said.channels(track.recording) == 1 && heard.channels(track.recording) == 1;
    if (said.items(track.recording, track.channel, is_only).empty())
      unmatched(track, reference_name, "it is not scored");
  }

  DerReport report{.options = options.der};
  for (const data::Track<Turn>& track : references) {
    const std::string& id = track.recording;
    const bool is_only = said.channels(id) == 1;
    const std::vector<Turn> turns = heard.items(id, track.channel, is_only && heard.channels(id) == 1);
    if (turns.empty()) unmatched(track, hypothesis_name, "its speech counts as missed");
    const std::vector<Interval> spans = scored.items(id, track.channel, is_only);
    if (spans.empty() && uem) unmatched(track, uem->name, kWithoutUem);
    report.recordings.emplace_back(is_only ? id : id + " channel " + track.channel,
                                   score_recording(track.items, turns, spans, options));
  }
  return report;
}

}  // namespace ds::cli
