#include "tools/eval/score_diarizer.h"

#include <algorithm>
#include <numeric>

#include "engine/infer/diarize.h"
#include "engine/model/clustering_network.h"
#include "engine/runner/rounds.h"
#include "tools/cli/progress.h"
#include "tools/eval/outputs.h"
#include "tools/eval/score_turns.h"
#include "tools/eval/tune_threshold.h"

namespace ds::cli {
namespace {

// Recordings of like length go side by side, so that ranks wait little for each other.
std::vector<int64_t> longest_first(const data::Corpus& recordings) {
  std::vector<int64_t> order(recordings.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return recordings[a].samples > recordings[b].samples; });
  return order;
}

DiarizeOptions checked_options(const Model& model, const EvalOptions& options, const Warn& tell) {
  DiarizeOptions diarizing = diarize_options(model, options.given, tell);
  const bool clusters = as_clustering(model.network()) != nullptr;
  if (clusters && options.chunk_by_chunk) fail<UsageError>("--chunk-by-chunk is for EEND, and this diarizer clusters");
  if (!clusters && options.tune_threshold)
    fail<UsageError>("--tune-threshold is for a segmenter with an embedder, and this diarizer is an EEND");
  if (options.chunk_by_chunk) diarizing.chunks.link_speakers = false;
  return diarizing;
}

void name_excess_speakers(const Model& model, const data::Conversations& conversations, const Warn& tell) {
  if (as_clustering(model.network()) != nullptr) return;
  for (const data::Utterance& recording : conversations.recordings()) {
    const std::string excess = conversations.excess_speakers(recording, as_diarizer(model.network()).most_speakers());
    if (!excess.empty()) tell(fmt::format("{}: {}; all are scored", recording.where(), excess));
  }
}

// A report for each of the scores that `scores_of` gives a recording.
std::vector<DerReport> score_all(Communicator& ranks, const data::Corpus& recordings, SkipReport& skips,
                                 const EvalOptions& options,
                                 const std::function<std::vector<RecordingScore>(const data::Utterance&)>& scores_of) {
  const std::vector<int64_t> order = longest_first(recordings);
  std::vector<std::vector<RecordingScore>> scores(recordings.size());
  std::optional<Progress> progress;
  if (ranks.rank() == 0) progress.emplace(recordings.seconds());
  const auto keep = [&](int64_t place, std::vector<RecordingScore> found) {
    scores[order[place]] = std::move(found);
    if (progress)
      progress->advance(static_cast<double>(recordings[order[place]].samples) / recordings.sample_rate(), "");
  };
  const auto skip = [&](int64_t place, const std::string& reason) {
    skips.add(std::vector<data::Skipped>{{recordings[order[place]], reason}});
    keep(place, {});
  };
  in_rounds(
      ranks, recordings.size(), [&](int64_t place) { return scores_of(recordings[order[place]]); }, keep, skip);
  progress.reset();

  const DerReport blank{
      .options = options.der, .chunk_by_chunk = options.chunk_by_chunk, .skipped = skipped_rows(skips)};
  std::vector<DerReport> reports;
  for (int64_t index = 0; index < recordings.size(); ++index) {
    if (reports.empty()) reports.resize(scores[index].size(), blank);
    for (size_t i = 0; i < scores[index].size(); ++i)
      reports[i].recordings.emplace_back(recordings[index].id, std::move(scores[index][i]));
  }
  if (reports.empty()) fail("no row of the test manifests can be used");
  return reports;
}

}  // namespace

std::string score_diarizer(Communicator& ranks, Model& model, const data::Conversations& conversations,
                           const EvalOptions& options) {
  const Warn tell = warn_if(ranks.rank() == 0);
  const data::Corpus& recordings = conversations.recordings();
  DiarizeOptions diarizing = checked_options(model, options, tell);
  enrol_voices(ranks.stream(), model, diarizing);
  SkipReport skips = options.skip_report(recordings, tell);
  skips.add(recordings.skipped());
  conversations.check_uem(options.skips.strict, kWithoutUem, tell);
  name_excess_speakers(model, conversations, tell);

  const double chunk_seconds =
      options.chunk_by_chunk ? diarizing.chunks.chunk_size * model.features().frame_seconds() : 0;
  const std::vector<double> thresholds = thresholds_around(diarizing.clusters.threshold);
  const auto scores_of = [&](const data::Utterance& recording) {
    const data::Annotation& annotation = conversations.annotation(recording);
    const auto score = [&](const std::vector<data::Turn>& heard) {
      return score_recording(annotation.turns, heard, annotation.spans, options, chunk_seconds);
    };
    if (!options.tune_threshold)
      return std::vector{score(diarize(ranks.stream(), model, recording.source(), diarizing))};
    std::vector<RecordingScore> scores;
    try_thresholds(ranks.stream(), model, recording.source(), diarizing, thresholds,
                   [&](const Diarization& found) { scores.push_back(score(named_turns(found, recording.id))); });
    return scores;
  };
  const std::vector<DerReport> reports = score_all(ranks, recordings, skips, options, scores_of);

  std::string fault = options.fault_of_score(std::ssize(skips.skipped()), recordings.rows(), /*finite=*/true);
  if (ranks.rank() != 0) return fault;
  if (!options.tune_threshold) {
    print_report(reports.front(), options, !fault.empty());
    return fault;
  }
  const Settings tuned = print_best_threshold(thresholds, reports, diarizing.clusters.threshold, options.json);
  if (!options.tuned_model.empty() && fault.empty()) save_tuned_model(model, tuned, ranks.stream(), options);
  return fault;
}

}  // namespace ds::cli
