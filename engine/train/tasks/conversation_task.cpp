#include "engine/train/tasks/conversation_task.h"

#include "engine/infer/skip_report.h"
#include "engine/model/diarization_network.h"
#include "engine/train/tasks/chunk_scoring.h"

namespace ds {

void ConversationTask::describe(OptionList& list) {
  list_ = &list;
  list.at("allow-empty-text").only_with("a recogniser", [] { return false; });
}

std::unique_ptr<Model> ConversationTask::begin_reading(const TrainOptions& options, Architecture& architecture,
                                                       int threads) {
  options_ = &options;
  threads_ = threads;
  std::unique_ptr<Model> outline = make_model(architecture);
  features_ = outline->features();
  most_speakers_ = as_diarizer(outline->network()).most_speakers();
  return outline;
}

ConversationTask::ChunksPtr ConversationTask::cut_and_hash(const data::Conversations& conversations) {
  turns_hash_ = turns_hash_ / conversations.fingerprint();
  return cut(conversations);
}

data::Conversations ConversationTask::read_conversations(const std::vector<std::string>& manifests,
                                                         TrainingObserver& observer) const {
  auto all =
      data::Conversations::read(manifests, sample_rate(), threads_, observer.warner(), nullptr, &options_->pipes);
  all.hash_contents(threads_, &options_->pipes);
  all.check_uem(options_->skips.strict, "all of it is used", observer.warner());
  return all;
}

// A recording makes many chunks, so among those a lost one would count for too little.
void ConversationTask::require_few_lost(const std::string& role, const data::Corpus& recordings,
                                        TrainingObserver& observer) const {
  if (options_->skips.is_passed_by(std::ssize(recordings.skipped()), recordings.rows()))
    SkipReport(options_->skips, role, recordings, observer.warner()).add(recordings.skipped());
}

void ConversationTask::read_training_conversations(TrainingObserver& observer) {
  constexpr int64_t kLeastRecordingsToHoldOut = 5;
  data::Conversations all = read_conversations(options_->train_manifests, observer);
  all.skip_with_more_speakers_than(most_speakers_in_recording());
  require_few_lost("the training set", all.recordings(), observer);
  if (const auto how = plan_hold_out(*options_, all.recordings(), all.recordings().size(), kLeastRecordingsToHoldOut);
      how && !all.recordings().empty()) {
    if (const data::Conversations held = all.hold_out(*how); !held.recordings().empty())
      validation_.emplace_back(kHeldOut, cut_and_hash(held));
  }
  train_ = cut_and_hash(all);
}

void ConversationTask::read_validation_conversations(const std::string& manifest, TrainingObserver& observer) {
  const data::Conversations all = read_conversations({manifest}, observer);
  require_few_lost(manifest, all.recordings(), observer);
  for (const data::Utterance& recording : all.recordings()) {
    if (const std::string excess = all.excess_speakers(recording, most_speakers_in_recording()); !excess.empty())
      observer.warn(fmt::format("{}: {}; validation counts them all", recording.where(), excess));
  }
  validation_.emplace_back(manifest, cut_and_hash(all));
}

void ConversationTask::finish_reading(std::string_view training_item, TrainingObserver& observer) {
  for (const std::string& manifest : options_->val_manifests) read_validation_conversations(manifest, observer);
  report_set("training set", train_->items(), training_item, options_->skips, observer);
  for (const auto& [name, chunks] : validation_)
    report_set(validation_role(name, validation_.size()), chunks->items(), "chunk", options_->skips, observer);
  report_shared_audio(*this, "chunk", observer);
  plan_sets(options_->settings, [this](const data::Corpus& corpus) {
    return data::Measure{std::bind_front(&data::Chunks::sizes, &chunks_of(corpus))};
  });
}

const data::Chunks& ConversationTask::chunks_of(const data::Corpus& items) const {
  for (const auto& set : validation_) {
    if (&set.second->items() == &items) return *set.second;
  }
  return *train_;
}

Feed ConversationTask::feed(const Model& /*model*/) const {
  return [this](std::span<const int64_t> indices, RandomKey epoch) { return train_->load(indices, epoch); };
}

data::Batch ConversationTask::blank_batch(const Model& /*model*/, const data::Corpus& corpus,
                                          std::span<const int64_t> indices) const {
  return chunks_of(corpus).blank(indices, most_speakers_);
}

std::vector<ValidationSet> ConversationTask::validation_sets() const {
  std::vector<ValidationSet> sets;
  sets.reserve(validation_.size());
  for (const auto& [name, chunks] : validation_) sets.push_back({name, &chunks->items()});
  return sets;
}

void ConversationTask::rehearse_validation(Stream& stream, const Model& model, const data::Batch& batch) const {
  Context ctx = model.context(stream, Mode::inference);
  model.forward(ctx, batch, nullptr);
}

Scores ConversationTask::validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                                  const std::function<void(const data::Batch&)>& on_batch) const {
  return score_chunks(ranks, model, chunks_of(*set.corpus), *options_, chunk_decoding(), on_batch);
}

std::optional<Sample> ConversationTask::sample(Stream& stream, const Model& model, RandomKey key) const {
  Random random(key);
  const bool held_out = !validation_.empty();
  const data::Chunks& chunks = held_out ? *validation_[random.below(std::ssize(validation_))].second : *train_;
  const auto timelines = timelines_of(stream, model, chunks, random.below(chunks.items().size()), chunk_decoding());
  if (!timelines) return std::nullopt;
  return Sample{.held_out = held_out, .timelines = timelines};
}

}  // namespace ds
