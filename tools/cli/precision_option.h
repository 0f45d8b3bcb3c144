#pragma once

#include "common/options.h"
#include "kernels/base/precision.h"

namespace ds::cli {

inline void describe_precision(OptionList& list, Precision& precision) {
  list.add_choice("precision", precision, {kPrecisionNames.begin(), kPrecisionNames.end()},
                  "Of matrix products. GPUs take all but int8. The CPU takes bf16, and in inference fp16 and int8");
}

// For the line that names the devices.
inline std::string precision_remark(Precision precision) {
  return precision == Precision::fp32 ? "" : fmt::format(", in {}", name_of(precision));
}

}  // namespace ds::cli
