#include "tools/capi/handles.h"

ds_result::ds_result(std::vector<ds::Transcript> transcripts, std::optional<ds::GatheredOutput> output)
    : transcripts_(std::move(transcripts)), output_(std::move(output)), items_(transcripts_.size()) {
  for (size_t i = 0; i < items_.size(); ++i) {
    const ds::Transcript& from = transcripts_[i];
    Item& to = items_[i];
    to.words.reserve(from.words.size());
    for (const ds::TimedWord& word : from.words) {
      to.words.push_back({word.text.c_str(), word.start, word.end, word.confidence, word.speaker, word.joins_previous});
      to.word_channels.push_back(word.channel);
      to.word_details.push_back(
          {word.labels.data(), word.labels.size(), word.log_prob, word.piece_start, word.temperature, word.no_speech});
    }
    for (const auto& reading : from.readings) to.hypotheses.push_back({reading.text.c_str(), reading.score});
    for (const auto& turn : from.turns) to.turns.push_back({turn.start, turn.end, turn.speaker});
    to.speaker_names.reserve(from.speaker_names.size());
    for (const std::string& name : from.speaker_names) to.speaker_names.push_back(name.c_str());
    const auto failure = from.failure ? ds::capi::failure_of(from.failure) : ds::capi::Failure{DS_OK, ""};
    to.item = {.status = failure.status,
               .error = failure.message,
               .text = from.text().c_str(),
               .words = to.words.data(),
               .word_count = to.words.size(),
               .hypotheses = to.hypotheses.data(),
               .hypothesis_count = to.hypotheses.size(),
               .turns = to.turns.data(),
               .turn_count = to.turns.size(),
               .capped = from.capped,
               .word_channels = to.word_channels.data(),
               .language = from.language.code.c_str(),
               .speaker_names = to.speaker_names.data(),
               .speaker_name_count = to.speaker_names.size(),
               .word_details = to.word_details.data()};
  }
  if (!output_) return;
  const auto extent = [this](size_t axis) { return static_cast<size_t>(output_->shape[axis]); };
  log_probs_ = {output_->frames.data(), extent(0), extent(1), extent(2), output_->lengths.data()};
}

const ds_item* ds_result_item(const ds_result* result, size_t index) {
  return result != nullptr ? result->item(index) : nullptr;
}

const ds_log_probs* ds_result_log_probs(const ds_result* result) {
  return result != nullptr ? result->log_probs() : nullptr;
}

void ds_result_free(ds_result* result) { delete result; }
