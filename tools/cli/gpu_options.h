#pragma once

#include "common/options.h"
#include "kernels/base/gpu_options.h"

namespace ds::cli {

struct GpuOptions {
  kernels::GpuKernels gpu_kernels = kernels::GpuKernels::automatic;
  kernels::RnnMethod rnn_method = kernels::RnnMethod::automatic;

  void describe(OptionList& list) {
    list.add_choice("gpu-kernels", gpu_kernels, {kernels::kGpuKernelsNames.begin(), kernels::kGpuKernelsNames.end()},
                    "auto takes the fast ones if they pass a check against the plain ones at start-up");
    list.add_choice("rnn-method", rnn_method, {kernels::kRnnMethodNames.begin(), kernels::kRnnMethodNames.end()},
                    "How a GPU runs recurrent layers; auto chooses by the sizes of the layer and the batch");
  }
};

}  // namespace ds::cli
