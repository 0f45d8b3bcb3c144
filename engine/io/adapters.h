// LoRA (Hu et al., 2021), as peft has it. Beside a frozen W, a linear layer trains A of [rank, inputs] and B of
// [outputs, rank], and computes with W + (alpha / rank) B A.
#pragma once

#include <string>
#include <string_view>

#include "common/options.h"
#include "engine/io/stored_tensors.h"

namespace ds {

// After a layer's name.
constexpr std::string_view kAdapterDown = ".lora_A.weight", kAdapterUp = ".lora_B.weight";

struct AdapterOptions {
  int rank = 0;  // 0 for none
  double alpha = 0;
  // No options: the starting model if peft can name it, and whether any of its other weights were trained or replaced.
  std::string base;
  bool with_other_weights = false;

  double alpha_in_use() const { return alpha > 0 ? alpha : 2.0 * rank; }
  float scale() const { return rank > 0 ? static_cast<float>(alpha_in_use() / rank) : 1; }
  void describe(OptionList& list);
};

inline bool is_adapter(std::string_view tensor) {
  return tensor.ends_with(kAdapterDown) || tensor.ends_with(kAdapterUp);
}

// Takes each pair out, and adds it to its layer's weight whenever that is fetched, in f32. `scale_of` is given the
// layer's name and rank. Throws, naming the tensor, if one has no partner or fits no layer.
void merge_adapters(StoredTensors& tensors, const std::function<float(const std::string&, int64_t)>& scale_of);

}  // namespace ds
