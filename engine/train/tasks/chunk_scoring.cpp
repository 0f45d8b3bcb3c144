#include "engine/train/tasks/chunk_scoring.h"

#include <algorithm>
#include <cmath>

#include "engine/infer/activity.h"
#include "engine/metrics/der.h"
#include "engine/runner/gather.h"
#include "engine/runner/message.h"
#include "engine/runner/out_of_memory.h"
#include "engine/runner/shared_loader.h"

namespace ds {
namespace {

constexpr RandomKey kNoEpoch(0);

struct ChunkScore {
  SpeakerErrors errors;
  double loss = 0;
  bool finite = true;
};

struct ChunkResult {
  Timelines timelines;
  ChunkScore score;
};

std::vector<ChunkResult> diarize_batch(Stream& stream, const Model& model, const data::Batch& batch,
                                       const ChunkOptions& decoding) {
  Context ctx = model.context(stream, Mode::inference);
  const Targets targets = targets_of(batch);
  const NetworkOutput output = model.forward(ctx, batch, &targets);
  const std::vector<double> losses = download_output(stream, model.network(), output, &targets).losses;
  const std::vector<Activity> activities = speaker_activity(stream, as_diarizer(model.network()), output, decoding);

  const double frame_seconds = model.frame_seconds();
  std::vector<ChunkResult> results;
  results.reserve(activities.size());
  for (int32_t i = 0; i < std::ssize(activities); ++i) {
    const std::vector<float>& probabilities = activities[i].probabilities;
    const std::vector<int32_t> masks = median_filter(talking(activities[i], decoding.threshold), decoding.median);
    Timelines timelines{.seconds = activities[i].frames * frame_seconds,
                        .reference = data::turns_of(targets.of(i), frame_seconds, "speaker "),
                        .hypothesis = data::turns_of(masks, frame_seconds, "output ")};
    const data::Interval whole{0, timelines.seconds};
    const ChunkScore score{
        .errors = count_speaker_errors(timelines.reference, timelines.hypothesis, {&whole, 1}, {.collar = 0}),
        .loss = losses[i],
        .finite = std::none_of(probabilities.begin(), probabilities.end(), [](float p) { return std::isnan(p); })};
    results.push_back({std::move(timelines), score});
  }
  return results;
}

}  // namespace

void set_speaker_errors(const SpeakerErrors& errors, Scores& scores) {
  const auto percent = [&](const char* name, double seconds) { return Figure{name, 100 * seconds, errors.speech}; };
  scores.errors = {percent("der", errors.total())};
  scores.others = {percent("miss", errors.miss), percent("false_alarm", errors.false_alarm),
                   percent("confusion", errors.confusion)};
}

Scores score_chunks(Communicator& ranks, const Model& model, const data::Chunks& chunks, const TrainOptions& options,
                    const ChunkOptions& decoding, const std::function<void(const data::Batch&)>& on_batch) {
  const auto load = [&chunks](std::span<const int64_t> indices) { return chunks.load(indices, kNoEpoch); };
  const data::Planner planner(chunks.items(), {std::bind_front(&data::Chunks::sizes, &chunks)},
                              options.settings.batches);
  SharedLoader loader(ranks, planner, load, options.loader);
  Scores scores;
  SpeakerErrors errors;
  while (const std::optional<SharedBatch> batch = loader.next()) {
    Message mine;
    naming_clips_if_out_of_memory(chunks.items(), batch->mine.indices, [&] {
      for (const ChunkResult& result : diarize_batch(ranks.stream(), model, batch->mine, decoding))
        mine.put(result.score);
    });
    std::vector<Message> of_rank = mine.exchange(ranks);
    for (size_t i = 0; i < batch->owners.size(); ++i) {
      const auto score = of_rank[batch->owners[i]].take<ChunkScore>();
      errors += score.errors;
      scores.finite = scores.finite && score.finite;
      ++scores.utterances;
      if (!std::isfinite(score.loss)) continue;
      scores.loss.total += score.loss * batch->whole.frames[i];
      scores.loss.count += batch->whole.frames[i];
    }
    on_batch(batch->whole);
  }
  set_speaker_errors(errors, scores);
  return scores;
}

std::optional<Timelines> timelines_of(Stream& stream, const Model& model, const data::Chunks& chunks, int64_t index,
                                      const ChunkOptions& decoding) {
  const data::Batch batch = chunks.load({&index, 1}, kNoEpoch);
  if (batch.indices.empty()) return std::nullopt;
  const ChunkResult result = diarize_batch(stream, model, batch, decoding).front();
  Timelines timelines = result.timelines;
  timelines.chunk = chunks.items()[index].id;
  timelines.der = result.score.errors.percent(result.score.errors.total());
  const data::Interval whole{0, timelines.seconds};
  const auto names = map_speakers(timelines.reference, timelines.hypothesis, {&whole, 1});
  for (data::Turn& turn : timelines.hypothesis) {
    if (const auto found = names.find(turn.speaker); found != names.end()) turn.speaker = found->second;
  }
  return timelines;
}

}  // namespace ds
