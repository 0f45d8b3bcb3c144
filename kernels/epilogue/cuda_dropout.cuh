// The dropout and the scale of an EpilogueRule, for any row kernel.
#pragma once

#include "kernels/base/cuda/batch_tables.h"
#include "kernels/base/cuda/floats.cuh"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels::cuda {

struct RowDropout {
  float factor;  // of what is kept
  uint32_t threshold, width;
  const RowPlace* places;  // null if all is kept
  const uint64_t* keys;

  struct Mask {
    uint64_t key;
    uint32_t first;  // position
  };

  // Apart from its use, so that a kernel can ask for it along with its operands.
  __device__ Mask mask_at(int64_t row, int64_t column) const {
    if (places == nullptr) return {};
    const RowPlace place = places[row];
    return {keys[place.sequence], static_cast<uint32_t>(place.frame) * width + static_cast<uint32_t>(column)};
  }

  template <int N>
  __device__ Pack<N> operator()(const Pack<N>& values, Mask mask) const {
    if (places == nullptr) return values * factor;
    return pack_of<N>(
        [&](int k) { return dropout_keeps(mask.key, mask.first + k, threshold) ? values[k] * factor : 0.0F; });
  }
};

// For the next launch, which must come before the stream's next wait.
inline RowDropout row_dropout(CudaStream& stream, const EpilogueRule& rule, int64_t width) {
  RowDropout dropout{rule.scale / (1 - rule.rate), dropout_threshold(rule.rate), static_cast<uint32_t>(width)};
  if (rule.rate > 0) {
    dropout.places = row_places(stream, *rule.layout).as<RowPlace>();
    dropout.keys = mask_key_table(stream, rule.keys).as<uint64_t>();
  }
  return dropout;
}

}  // namespace ds::kernels::cuda
