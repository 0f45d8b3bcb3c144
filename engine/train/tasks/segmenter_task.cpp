// Fine-tuning the segmenter of a diarizer that clusters.
#include <limits>

#include "data/diarization/window_chunks.h"
#include "engine/infer/diarize.h"
#include "engine/model/clustering_network.h"
#include "engine/runner/rounds.h"
#include "engine/train/tasks/chunk_scoring.h"
#include "engine/train/tasks/conversation_task.h"

namespace ds {
namespace {

class SegmenterTask final : public ConversationTask {
 public:
  void describe(OptionList& list) override {
    ConversationTask::describe(list);
    list.group("Diarizing, in validation and as the model's defaults");
    decoding_.describe(list);
  }

  Settings implied_defaults(const Model* /*origin*/) const override { return {}; }

  void read(const TrainOptions& options, Architecture& architecture, const Model* origin, int threads,
            TrainingObserver& observer) override {
    if (origin == nullptr)
      fail<UsageError>("--arch clustering needs --finetune-from, because training cannot teach its embedder");
    const std::unique_ptr<Model> outline = begin_reading(options, architecture, threads);
    diarize_options(*outline);
    spacing_ = as_clustering(outline->network())->spacing();
    read_training_conversations(observer);
    finish_reading("chunk", observer);
  }

  std::unique_ptr<Model> make_model(Architecture& architecture) const override {
    return std::make_unique<Model>(architecture, options_->settings.features, std::nullopt, settings_of(decoding_));
  }

  RunIdentity identity() const override {
    RunIdentity identity{.settings = settings_of(decoding_)};
    identity.data["turns"] = {turns_fingerprint()};
    return identity;
  }

  int64_t cache_growth(const Model& /*model*/) const override { return 0; }

  // Only the loss is the chunks'. A segmenter that does better on them can still leave clustering worse off, so the
  // errors are those of whole recordings, as dsengine-eval counts them.
  Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                  const std::function<void(const data::Batch&)>& on_batch) const override {
    Scores scores = ConversationTask::validate(ranks, model, set, on_batch);
    const data::Conversations& conversations =
        dynamic_cast<const data::WindowChunks&>(chunks_of(*set.corpus)).conversations();
    const data::Corpus& recordings = conversations.recordings();
    const auto errors_in = [&](int64_t index) {
      const data::Utterance recording = recordings[index];
      const data::Annotation& annotation = conversations.annotation(recording);
      return count_speaker_errors(
          annotation.turns, diarize(ranks.stream(), model, recording.source(), {.clusters = decoding_}),
          annotation.spans.empty() ? std::vector{extent_of(annotation.turns)} : annotation.spans, {});
    };
    SpeakerErrors errors;
    in_rounds(
        ranks, scores.finite ? recordings.size() : 0, errors_in,
        [&](int64_t /*index*/, const SpeakerErrors& more) { errors += more; },
        [&](int64_t index, const std::string& cause) {
          on_batch({.failed = {{recordings[index], cause}}});
        });
    set_speaker_errors(errors, scores);
    return scores;
  }

 private:
  ChunksPtr cut(const data::Conversations& conversations) const override {
    return std::make_unique<data::WindowChunks>(
        conversations, *features_,
        data::WindowChunks::Options{spacing_, ClusteringNetwork::kWindowSamples, ClusteringNetwork::kOutputs});
  }
  ChunkOptions chunk_decoding() const override { return {}; }
  int most_speakers_in_recording() const override { return std::numeric_limits<int>::max(); }

  ClusterOptions decoding_;
  data::FrameSpacing spacing_;
};

}  // namespace

std::unique_ptr<Task> make_segmenter_task() { return std::make_unique<SegmenterTask>(); }

}  // namespace ds
