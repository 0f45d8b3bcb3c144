#pragma once

#include <functional>

#include "engine/nn/parameters.h"

namespace ds {

// An optimiser's moments on their way to or from a file, one trained parameter at a time.
struct StoredMoments {
  size_t count = 0;
  std::function<StoredTensor(size_t moment, const Parameter&)> of;
};

}  // namespace ds
