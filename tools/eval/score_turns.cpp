#include "tools/eval/score_turns.h"

#include <algorithm>
#include <numeric>

#include "data/diarization/rttm.h"
#include "engine/infer/diarize.h"
#include "engine/model/clustering_network.h"
#include "engine/runner/rounds.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/eval/der_page.h"
#include "tools/eval/input_files.h"
#include "tools/eval/outputs.h"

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

constexpr std::string_view kWithoutUem = "it is scored from its first turn to its last";

std::vector<data::Track<Turn>> tracks_of(const std::vector<TextFile>& files, const Warn& tell) {
  std::vector<data::Track<Turn>> tracks;
  for (const TextFile& file : files) {
    for (data::Track<Turn>& track : data::parse_rttm(file.path, file.text, tell)) tracks.push_back(std::move(track));
  }
  data::require_one_file_each(tracks);
  return tracks;
}

// With a positive `chunk_seconds`, speakers are mapped anew in each chunk of that length.
RecordingScore score_recording(const std::vector<Turn>& reference, const std::vector<Turn>& hypothesis,
                               std::vector<Interval> spans, const EvalOptions& options, double chunk_seconds = 0) {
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

// Recordings of like length go side by side, so that ranks wait little for each other.
std::vector<int64_t> longest_first(const data::Corpus& recordings) {
  std::vector<int64_t> order(recordings.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return recordings[a].samples > recordings[b].samples; });
  return order;
}

}  // namespace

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

std::string score_diarizer(Communicator& ranks, const Model& model, const data::Conversations& conversations,
                           const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = warn_if(first);
  const data::Corpus& recordings = conversations.recordings();
  DiarizeOptions diarizing = diarize_options(model, options.given, tell);
  enrol_voices(ranks.stream(), model, diarizing);
  const bool clusters = as_clustering(model.network()) != nullptr;
  if (clusters && options.chunk_by_chunk) fail<UsageError>("--chunk-by-chunk is for EEND, and this diarizer clusters");
  if (options.chunk_by_chunk) diarizing.chunks.link_speakers = false;
  const double chunk_seconds =
      options.chunk_by_chunk ? diarizing.chunks.chunk_size * model.features().frame_seconds() : 0;
  SkipReport skips = options.skip_report(recordings, tell);
  skips.add(recordings.skipped());
  conversations.check_uem(options.skips.strict, kWithoutUem, tell);
  for (const data::Utterance& recording : recordings) {
    const std::string excess = conversations.excess_speakers(recording, as_diarizer(model.network()).most_speakers());
    if (!excess.empty() && !clusters) tell(fmt::format("{}: {}; all are scored", recording.where(), excess));
  }

  const std::vector<int64_t> order = longest_first(recordings);
  std::vector<std::optional<RecordingScore>> scores(recordings.size());
  std::optional<Progress> progress;
  if (first) progress.emplace(recordings.seconds());
  const auto score_of = [&](int64_t place) {
    const data::Utterance& recording = recordings[order[place]];
    const data::Annotation& annotation = conversations.annotation(recording);
    return score_recording(annotation.turns, diarize(ranks.stream(), model, recording.source(), diarizing),
                           annotation.spans, options, chunk_seconds);
  };
  const auto keep = [&](int64_t place, const std::optional<RecordingScore>& score) {
    scores[order[place]] = score;
    if (progress)
      progress->advance(static_cast<double>(recordings[order[place]].samples) / recordings.sample_rate(), "");
  };
  in_rounds(ranks, recordings.size(), score_of, keep, [&](int64_t place, const std::string& reason) {
    skips.add(std::vector<data::Skipped>{{recordings[order[place]], reason}});
    keep(place, std::nullopt);
  });
  progress.reset();

  DerReport report{.options = options.der, .chunk_by_chunk = options.chunk_by_chunk, .skipped = skipped_rows(skips)};
  for (int64_t index = 0; index < recordings.size(); ++index) {
    if (scores[index]) report.recordings.emplace_back(recordings[index].id, *scores[index]);
  }
  if (report.recordings.empty()) fail("no row of the test manifests can be used");
  std::string fault = options.fault_of_score(std::ssize(report.skipped), recordings.rows(), /*finite=*/true);
  if (first) print_report(report, options, !fault.empty());
  return fault;
}

}  // namespace ds::cli
