#include "engine/io/adapters.h"

#include "common/error.h"
#include "kernels/base/cpu/gemm.h"

namespace ds {
namespace {

HostTensor with_low_rank_sum(const HostTensor& weight, const HostTensor& down, const HostTensor& up, float scale) {
  namespace cpu = kernels::cpu;
  const int64_t rank = down.shape()[0], outputs = up.shape()[0], inputs = element_count(down.shape()) / rank;
  std::vector<float> sum = weight.floats(), b = up.floats(), memory(cpu::Packed::size(rank, inputs));
  for (float& value : b) value *= scale;
  const cpu::Packed a(memory.data(), rank, inputs);
  cpu::pack(cpu::ConstMatrix{down.floats().data(), rank, inputs}, cpu::Order::as_is, a);
  const cpu::Matrix w{sum.data(), outputs, inputs};
  cpu::multiply(cpu::ConstMatrix{b.data(), outputs, rank}, cpu::Order::as_is, a, {}, cpu::Addend::of(w), w);
  return {weight.shape(), std::move(sum)};
}

// A convolution's A has the layer's kernel, and its B has one tap.
bool pair_fits(const Shape& weight, const Shape& down, const Shape& up) {
  return weight.size() >= 2 && down.size() >= 2 && up.size() >= 2 && down[0] > 0 && up[0] == weight[0] &&
         up[1] == down[0] && element_count(up) == up[0] * up[1] &&
         element_count(down) / down[0] * weight[0] == element_count(weight);
}

}  // namespace

void AdapterOptions::describe(OptionList& list) {
  list.group("Adapters");
  list.add("lora-rank", rank,
           "Train only LoRA adapters of this rank, on all attention and feed-forward layers; 0 trains the weights")
      .within(0, 1024);
  list.add("lora-alpha", alpha, "They count this over the rank; 0 is twice the rank")
      .within(0, 1e6)
      .only_with("--lora-rank", [this] { return rank > 0; });
}

void merge_adapters(StoredTensors& tensors, const std::function<float(const std::string&, int64_t)>& scale_of) {
  std::vector<std::string> layers;
  for (const auto& [name, tensor] : tensors) {
    if (!is_adapter(name)) continue;
    const std::string layer = name.substr(0, name.rfind(".lora_"));
    if (!tensors.contains(layer + std::string(kAdapterDown)) || !tensors.contains(layer + std::string(kAdapterUp)))
      fail("the adapter's tensor {:.200} has no partner", name);
    if (name.ends_with(kAdapterDown)) layers.push_back(layer);
  }
  for (const std::string& layer : layers) {
    const StoredTensor down = tensors.extract(layer + std::string(kAdapterDown)).mapped();
    const StoredTensor up = tensors.extract(layer + std::string(kAdapterUp)).mapped();
    const auto weight = tensors.find(layer + ".weight");
    if (weight == tensors.end()) fail("the adapter is for a layer {:.200}, which the model lacks", layer);
    if (!pair_fits(weight->second.shape, down.shape, up.shape)) {
      fail("the adapter of {:.200} has {} and {}, which do not fit the model's {}", layer, to_string(down.shape),
           to_string(up.shape), to_string(weight->second.shape));
    }
    weight->second.fetch = [base = weight->second.fetch, down, up, scale = scale_of(layer, down.shape[0])] {
      return with_low_rank_sum(base(), down.fetch(), up.fetch(), scale);
    };
  }
}

}  // namespace ds
