// Which utterances form which batch. Plans are pure functions, so every rank and every resumed run gets the same one.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/options.h"
#include "common/random.h"

namespace ds::data {

struct BatchOptions {
  int batch_size = 20;
  double batch_seconds = 0;  // when positive, it sizes the batches instead
  bool sorta_grad = true;
  bool shuffle = true;
  int bucket_batches = 8;
  int64_t shuffle_window = 0;  // see Windows
  // ESPnet's rules, each off at 0. The first two shrink batch_size for long items, and the others replace it.
  int maxlen_in = 0, maxlen_out = 0;
  int64_t batch_bins = 0;
  int64_t batch_frames_in = 0, batch_frames_out = 0, batch_frames_inout = 0;

  // Everything, for training.
  void describe(OptionList& options);
  // Only the two sizes, for evaluation.
  void describe_size(OptionList& options);

  // The rules that size batches are alternatives. If `is_chosen` holds for an option of some, this turns off the rest.
  void keep_chosen_rules(const std::function<bool(const std::string& option)>& is_chosen);
};

// What plans are made from: an entry for each item of a corpus.
struct ItemSizes {
  std::vector<double> seconds;
  // Only the rules that count frames, labels or bins need these.
  std::vector<int32_t> frames, labels;
  int32_t feature_width = 0, classes = 0;
};

// Batches in the order of their use, each a list of utterance indices.
using Plan = std::vector<std::vector<int64_t>>;

// Shortest first, for evaluation.
Plan plan_by_length(const ItemSizes& sizes, const BatchOptions& options);

// Holds each utterance once, in as many batches as plan_by_length(), whatever the key and epoch. Epochs count from 0.
Plan plan_epoch(const ItemSizes& sizes, const BatchOptions& options, RandomKey key, int epoch);

// No batch of any epoch holds more audio than this one. `plan` is that of plan_by_length(), and has a batch.
std::vector<int64_t> largest_batch(const Plan& plan, const ItemSizes& sizes, const BatchOptions& options);

}  // namespace ds::data
