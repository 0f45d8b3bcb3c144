#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/repeated_step.h"
#include "engine/nn/kv_cache.h"

namespace ds {

// Which of the encoder's frames each row of a step attends to. Only one of the two is given.
struct SourceFrames {
  LayoutPtr rows;  // each utterance's rows, which a CPU scores together
  RowsSeen seen;   // each row's frames, in device memory for a graph
};

// What a Transformer decoder gets for one step. The tensors are of int32, on the device.
struct DecoderStep {
  Tensor symbols;   // [rows]; -1 in a row that is only padding
  Tensor position;  // [1]
  const KvCache& cache;
  SourceFrames source;
};

// Takes any Transformer decoder through the steps of a batch's search. It keeps the cache and each hypothesis's
// utterance, and where the device has graphs, it makes a step one launch.
class DecoderSteps {
 public:
  // Makes a row of results for each symbol, on the terms of RepeatedStep.
  using Decode = std::function<Var(const DecoderStep&)>;

  // `frames` is the layout of the encoder's output. The cache starts with `capacity` rows, and grows when it is full.
  // The context must outlive this.
  DecoderSteps(Context& ctx, const KvShape& shape, int64_t capacity, LayoutPtr frames, int32_t classes, Decode decode);

  // Hypothesis i is hypothesis parents[i] of the step before, or in the first step that utterance, followed by
  // symbols[i]. They are in the order of their utterances. The next step may overwrite the result.
  Var operator()(std::span<const int32_t> parents, std::span<const int32_t> symbols);

 private:
  int32_t padded_rows(int32_t count) const;
  void follow(std::span<const int32_t> parents, std::span<const int32_t> symbols);
  DecoderStep upload(std::span<const int32_t> symbols);

  Context& ctx_;
  LayoutPtr frames_;
  int32_t classes_;
  Decode decode_;
  KvCache cache_;
  std::vector<int32_t> utterances_;  // of the live hypotheses
  int32_t padded_ = 0;
  Tensor inputs_;  // the spans of frames, the symbols and the position
  std::optional<RepeatedStep> repeated_;
};

}  // namespace ds
