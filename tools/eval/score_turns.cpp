#include "tools/eval/score_turns.h"

#include <algorithm>
#include <numeric>

#include "data/diarization/rttm.h"
#include "engine/infer/diarize.h"
#include "engine/infer/model_file.h"
#include "engine/runner/agreement.h"
#include "engine/runner/message.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"

namespace ds::cli {
namespace {

using data::Interval;
using data::Turn;

template <class Item>
class TrackIndex {
 public:
  explicit TrackIndex(const std::vector<data::Track<Item>>& tracks) {
    for (const data::Track<Item>& track : tracks) recordings_[track.recording][track.channel] = track.items;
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

TrackIndex<Interval> read_spans(const EvalOptions& options) {
  return TrackIndex<Interval>(options.uem_path.empty() ? std::vector<data::Track<Interval>>()
                                                       : data::read_uem(options.uem_path));
}

std::string not_in_uem(const std::string& recording, const EvalOptions& options) {
  return fmt::format("\"{}\" is not in {}, so it is scored from its first turn to its last", recording,
                     options.uem_path);
}

// With a positive `chunk_seconds`, speakers are mapped anew in each chunk of that length.
RecordingScore score_recording(const std::vector<Turn>& reference, const std::vector<Turn>& hypothesis,
                               std::vector<Interval> spans, const data::DerOptions& options, double chunk_seconds = 0) {
  if (spans.empty()) spans = {data::extent_of(reference)};
  RecordingScore score{.reference_speakers = std::ssize(data::speakers_of(reference)),
                       .hypothesis_speakers = std::ssize(data::speakers_of(hypothesis))};
  if (chunk_seconds == 0) {
    score.errors = data::count_speaker_errors(reference, hypothesis, spans, options);
    return score;
  }
  const double end = std::max(data::extent_of(reference).end, data::extent_of(hypothesis).end);
  for (int chunk = 0; chunk * chunk_seconds < end; ++chunk) {
    std::vector<Interval> inside = spans;
    for (Interval& span : inside)
      span = {std::max(span.start, chunk * chunk_seconds), std::min(span.end, (chunk + 1) * chunk_seconds)};
    score.errors += data::count_speaker_errors(reference, hypothesis, inside, options);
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

// Each rank diarizes one recording of the round, if there is one for it. A recording that cannot be read is skipped.
void score_round(Communicator& ranks, const data::Corpus& recordings, std::span<const int64_t> round,
                 const std::function<RecordingScore(const data::Utterance&)>& score_of, SkipReport& skips,
                 std::vector<std::optional<RecordingScore>>& scores) {
  RecordingScore mine;
  std::string problem;
  try {
    if (ranks.rank() < std::ssize(round)) mine = score_of(recordings[round[ranks.rank()]]);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    problem = error.what();
  }
  std::vector<Message> of_rank = Message().put(problem).put(mine).exchange(ranks);
  for (size_t rank = 0; rank < round.size(); ++rank) {
    if (const auto reason = of_rank[rank].take<std::string>(); reason.empty()) {
      scores[round[rank]] = of_rank[rank].take<RecordingScore>();
    } else {
      skips.add(std::vector<data::Skipped>{{recordings[round[rank]], reason}});
    }
  }
}

}  // namespace

DerReport score_rttm(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options) {
  const auto references = data::parse_rttm(reference.path, reference.text);
  const auto hypotheses = data::parse_rttm(hypothesis.path, hypothesis.text);
  if (references.empty()) fail("{} holds no SPEAKER lines", reference.path);
  const TrackIndex<Turn> said(references), heard(hypotheses);
  const TrackIndex<Interval> uem = read_spans(options);
  const auto unmatched = [&](const TextFile& file, const data::Track<Turn>& track, const TextFile& other,
                             std::string_view consequence) {
    const std::string problem = fmt::format("{} line {}: the recording \"{}\", channel {}, is not in {}", file.path,
                                            track.line, track.recording, track.channel, other.path);
    if (options.strict) throw Error(problem);
    warn(fmt::format("{}, so {}", problem, consequence));
  };
  for (const data::Track<Turn>& track : hypotheses) {
    const bool is_only = said.channels(track.recording) == 1 && heard.channels(track.recording) == 1;
    if (said.items(track.recording, track.channel, is_only).empty())
      unmatched(hypothesis, track, reference, "it is not scored");
  }

  DerReport report{.options = options.der};
  for (const data::Track<Turn>& track : references) {
    const std::string& id = track.recording;
    const bool is_only = said.channels(id) == 1;
    const std::vector<Turn> turns = heard.items(id, track.channel, is_only && heard.channels(id) == 1);
    if (turns.empty()) unmatched(reference, track, hypothesis, "its speech counts as missed");
    const std::vector<Interval> spans = uem.items(id, track.channel, is_only);
    if (spans.empty() && !options.uem_path.empty()) warn(not_in_uem(id, options));
    report.recordings.emplace_back(is_only ? id : id + " channel " + track.channel,
                                   score_recording(track.items, turns, spans, options.der));
  }
  return report;
}

void score_diarizer(Communicator& ranks, const Model& model, const data::Conversations& conversations,
                    const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = warn_if(first);
  const data::Corpus& recordings = conversations.recordings();
  require_agreement(ranks, {{"model", model_checksum(options.model_path)},
                            {"test set", describe_contents(recordings)},
                            {"turns", fmt::format("with hash {:016x}", conversations.fingerprint())}});
  DiarizeOptions diarizing = diarize_options(model, options.given, tell);
  if (options.chunk_by_chunk) diarizing.link_speakers = false;
  const double chunk_seconds = options.chunk_by_chunk ? diarizing.chunk_size * model.features().frame_seconds() : 0;
  const TrackIndex<Interval> uem = read_spans(options);
  SkipReport skips(options.strict, tell);
  skips.add(recordings.skipped());
  for (const data::Utterance& recording : recordings) {
    const std::string id(recording.id);
    const std::string excess = conversations.excess_speakers(recording, as_diarizer(model.network()).most_speakers());
    if (!excess.empty()) tell(fmt::format("{}: {}; all are scored", recording.where(), excess));
    if (!options.uem_path.empty() && uem.channels(id) == 0) tell(not_in_uem(id, options));
  }

  const auto score_of = [&](const data::Utterance& recording) {
    const data::Annotation& annotation = conversations.annotation(recording);
    return score_recording(annotation.turns, diarize(ranks.stream(), model, recording.audio, diarizing),
                           options.uem_path.empty() ? annotation.spans : uem.items(std::string(recording.id), "", true),
                           options.der, chunk_seconds);
  };
  std::vector<std::optional<RecordingScore>> scores(recordings.size());
  std::optional<Progress> progress;
  if (first) progress.emplace(recordings.seconds());
  const std::vector<int64_t> order = longest_first(recordings);
  for (size_t done = 0; done < order.size(); done += ranks.size()) {
    const auto round = std::span(order).subspan(done, std::min<size_t>(ranks.size(), order.size() - done));
    score_round(ranks, recordings, round, score_of, skips, scores);
    for (const int64_t index : round) {
      if (progress) progress->advance(static_cast<double>(recordings[index].samples) / recordings.sample_rate(), "");
    }
  }
  progress.reset();

  DerReport report{.options = options.der, .chunk_by_chunk = options.chunk_by_chunk, .skipped = skipped_rows(skips)};
  for (int64_t index = 0; index < recordings.size(); ++index) {
    if (scores[index]) report.recordings.emplace_back(recordings[index].id, *scores[index]);
  }
  if (report.recordings.empty()) fail("no row of the test manifests can be used");
  if (first) print_report(report, options.json);
}

}  // namespace ds::cli
