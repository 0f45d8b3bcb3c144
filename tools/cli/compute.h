#pragma once

#include <memory>
#include <string>

#include "common/options.h"
#include "engine/core/tensor.h"

namespace ds::cli {

// The cores that this process may use, within its affinity mask and its container's quota.
int available_cores();

struct ComputeOptions {
  std::string devices = "auto";
  int threads = available_cores();

  void describe(OptionList& list);
  // Says on standard error which device it chose.
  std::unique_ptr<Stream> open() const;
};

}  // namespace ds::cli
