// Which utterances form which batch. Plans are pure functions, so every rank and every resumed run gets the same one.
#pragma once

#include <cstdint>
#include <span>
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

  // Everything, for training.
  void describe(OptionList& options);
  // Only the two sizes, for evaluation.
  void describe_size(OptionList& options);
};

// Batches in the order of their use, each a list of utterance indices.
using Plan = std::vector<std::vector<int64_t>>;

// Shortest first, for evaluation. `durations` are in seconds.
Plan plan_by_length(std::span<const double> durations, const BatchOptions& options);

// Holds each utterance once, in as many batches as plan_by_length(), whatever the key and epoch. Epochs count from 0.
Plan plan_epoch(std::span<const double> durations, const BatchOptions& options, RandomKey key, int epoch);

}  // namespace ds::data
