// What the diarizers' tasks share: they learn from chunks of conversations, and hold whole recordings out.
#pragma once

#include "data/diarization/chunks.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/train/tasks/task.h"

namespace ds {

class ConversationTask : public Task {
 public:
  void describe(OptionList& list) override;
  const data::Corpus& training_set() const final { return train_->items(); }
  Feed feed(const Model& model) const final;
  data::Batch blank_batch(const Model& model, const data::Corpus& corpus, std::span<const int64_t> indices) const final;
  std::vector<ValidationSet> validation_sets() const final;
  void rehearse_validation(Stream& stream, const Model& model, const data::Batch& batch) const override;
  Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                  const std::function<void(const data::Batch&)>& on_batch) const override;
  std::optional<Sample> sample(Stream& stream, const Model& model, RandomKey key) const final;

 protected:
  using ChunksPtr = std::unique_ptr<const data::Chunks>;
  static constexpr const char* kHeldOut = "held out";

  virtual ChunksPtr cut(const data::Conversations& conversations) const = 0;
  // How the network's output for one chunk is read.
  virtual ChunkOptions chunk_decoding() const = 0;
  // Training skips a recording with more.
  virtual int most_speakers_in_recording() const = 0;

  // The steps of read(). The first gives the model without weights, and the second may be replaced by a simulation.
  std::unique_ptr<Model> begin_reading(const TrainOptions& options, Architecture& architecture, int threads);
  void read_training_conversations(TrainingObserver& observer);
  void finish_reading(std::string_view training_item, TrainingObserver& observer);

  const data::Chunks& chunks_of(const data::Corpus& items) const;
  Fingerprint turns_fingerprint() const { return Fingerprint::of(turns_hash_.bits()); }
  bool given(const std::string& option) const { return list_->at(option).given(); }
  int sample_rate() const { return options_->settings.features.sample_rate; }

  const TrainOptions* options_ = nullptr;
  int threads_ = 1, most_speakers_ = 0;
  std::optional<data::FeatureExtractor> features_;
  ChunksPtr train_;
  std::vector<std::pair<std::string, ChunksPtr>> validation_;

 private:
  data::Conversations read_conversations(const std::vector<std::string>& manifests, TrainingObserver& observer) const;
  void require_few_lost(const std::string& role, const data::Corpus& recordings, TrainingObserver& observer) const;
  void read_validation_conversations(const std::string& manifest, TrainingObserver& observer);
  ChunksPtr cut_and_hash(const data::Conversations& conversations);

  OptionList* list_ = nullptr;
  RandomKey turns_hash_{0};
};

std::unique_ptr<Task> make_eend_task();
std::unique_ptr<Task> make_segmenter_task();

}  // namespace ds
