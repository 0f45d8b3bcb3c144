#pragma once

#include <optional>

#include "common/options.h"
#include "kernels/base/precision.h"

namespace ds::cli {

struct PrecisionOption {
  size_t choice = static_cast<size_t>(Precision::fp32);  // a Precision, or one past them for `auto`

  void describe(OptionList& list) {
    std::vector<std::string> names(kPrecisionNames.begin(), kPrecisionNames.end());
    names.emplace_back("auto");
    list.add_choice("precision", choice, std::move(names),
                    "Of matrix products; auto is the fastest that is safe here. GPUs take all but int8. The CPU takes "
                    "bf16, and in inference fp16 and int8");
  }

  // Nothing for `auto`.
  std::optional<Precision> named() const {
    return choice < kPrecisionNames.size() ? std::optional(static_cast<Precision>(choice)) : std::nullopt;
  }
  std::string name() const { return std::string(choice < kPrecisionNames.size() ? kPrecisionNames[choice] : "auto"); }
};

// For the line that names the devices.
inline std::string precision_remark(std::string_view precision, std::string_view unit = "") {
  return fmt::format(", in {}{}{}", precision, unit.empty() ? "" : " by ", unit);
}

}  // namespace ds::cli
