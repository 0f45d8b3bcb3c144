// What a user may choose of a GPU's kernels, and what came of it.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::kernels {

// With `automatic` the fast kernels run, if they pass their check.
enum class GpuKernels { automatic, plain };
inline constexpr std::array<std::string_view, 2> kGpuKernelsNames = {"auto", "plain"};

// With `automatic` the sizes of each layer and batch decide.
enum class RnnMethod { automatic, cudnn, steps };
inline constexpr std::array<std::string_view, 3> kRnnMethodNames = {"auto", "cudnn", "steps"};

constexpr std::string_view name_of(GpuKernels choice) { return kGpuKernelsNames[static_cast<size_t>(choice)]; }
constexpr std::string_view name_of(RnnMethod method) { return kRnnMethodNames[static_cast<size_t>(method)]; }

template <class Enum, size_t kCount>
std::optional<Enum> choice_named(const std::array<std::string_view, kCount>& names, std::string_view name) {
  const auto* found = std::find(names.begin(), names.end(), name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<Enum>(found - names.begin()));
}

// In the words of logs, checkpoints and the library. Both are empty without a GPU.
struct KernelChoice {
  std::string gpu_kernels;           // "fast" or "plain"
  std::string rnn_method;            // empty too for a model with no recurrent layer
  std::vector<std::string> remarks;  // for the log alone

  bool on_gpu() const { return !gpu_kernels.empty(); }
  bool is_plain() const { return gpu_kernels == name_of(GpuKernels::plain); }
  std::string text() const {
    std::string text = "GPU kernels: " + gpu_kernels + (rnn_method.empty() ? "" : ", RNN method: " + rnn_method);
    for (const std::string& remark : remarks) text += "; " + remark;
    return text;
  }
  bool operator==(const KernelChoice& other) const {
    return gpu_kernels == other.gpu_kernels && rnn_method == other.rnn_method;
  }
};

}  // namespace ds::kernels
