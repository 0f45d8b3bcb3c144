#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "engine/core/var.h"

namespace ds {

// A hypothesis of the previous step, with one more symbol.
struct Extension {
  int32_t parent;  // its row in the previous step; in the first step, the utterance
  int32_t symbol;
};

inline std::pair<std::vector<int32_t>, std::vector<int32_t>> parents_and_symbols(std::span<const Extension> rows) {
  std::vector<int32_t> parents(rows.size()), symbols(rows.size());
  std::ranges::transform(rows, parents.begin(), &Extension::parent);
  std::ranges::transform(rows, symbols.begin(), &Extension::symbol);
  return {std::move(parents), std::move(symbols)};
}

// An attention decoder in the middle of a batch's search. It keeps a state for each live hypothesis on its device.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  // Returns [rows, classes] log-probabilities of the next symbol, on the device. There is at least one row, rows are in
  // the order of their utterances, and no utterance among them is without frames. A row that is not extended is
  // forgotten. The next step may overwrite the result.
  virtual Var step(std::span<const Extension> rows) = 0;
};

}  // namespace ds
