// What is behind the C interface's handles. Each shares what it needs of others, so they can be freed in any order.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "engine/infer/transcribe.h"
#include "engine/runner/gather.h"
#include "tools/capi/boundary.h"
#include "tools/capi/model_kind.h"

namespace ds::capi {

// Nothing in it changes once it is loaded.
struct LoadedModel {
  std::unique_ptr<Stream> stream;  // holds the weights, and does no more work
  std::unique_ptr<const Model> model;
  const ModelKind* kind = nullptr;
  Warn warn;  // never empty
  Settings given;
  ReadingRules rules;
  std::vector<const char*> labels;
  kernels::KernelChoice kernel_choice;
  ds_model_info info{};

  // With `more` on top of `given`. Throws UsageError for a setting that is unknown or wrong.
  ReadingRules rules_with(const Settings& more) const;
  bool can(uint32_t ability) const { return (info.abilities & ability) != 0; }
  // Throws a Refusal that says why not.
  void require(uint32_t ability) const;
};

struct SessionState {
  std::shared_ptr<const LoadedModel> loaded, diarizer;  // the second may be null
  std::shared_ptr<Stream> stream;                       // other sessions may take turns on it
  ReadingRules rules;
  ds_session_options options{};  // of its pointers only those for callbacks are still good
  std::atomic<bool> cancelled = false;
};

}  // namespace ds::capi

struct ds_model {
  std::shared_ptr<const ds::capi::LoadedModel> loaded;
};

struct ds_session {
  std::shared_ptr<ds::capi::SessionState> state;
};

struct ds_audio {
  ds::data::AudioSource source;
  double seconds;
};

struct ds_result {
 public:
  // An item for each transcript.
  explicit ds_result(std::vector<ds::Transcript> transcripts, std::optional<ds::GatheredOutput> output = {});
  ds_result(const ds_result&) = delete;
  ds_result& operator=(const ds_result&) = delete;

  const ds_item* item(size_t index) const { return index < items_.size() ? &items_[index].item : nullptr; }
  const ds_log_probs* log_probs() const { return output_ ? &log_probs_ : nullptr; }

 private:
  // C's view of a transcript.
  struct Item {
    std::vector<ds_word> words;
    std::vector<ds_word_detail> word_details;
    std::vector<ds_hypothesis> hypotheses;
    std::vector<ds_turn> turns;
    std::vector<int32_t> word_channels;
    std::vector<const char*> speaker_names;
    ds_item item;
  };

  std::vector<ds::Transcript> transcripts_;
  std::optional<ds::GatheredOutput> output_;
  std::vector<Item> items_;
  ds_log_probs log_probs_{};
};
