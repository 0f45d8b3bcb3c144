#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds {

// A hypothesis of the previous step, with one more symbol.
struct Extension {
  int32_t parent;  // its row in the previous step; in the first step, the utterance
  int32_t symbol;
};

// An attention decoder in the middle of a batch's search. It keeps a state for each live hypothesis on its device.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  // Returns [rows, classes] log-probabilities of the next symbol. There is at least one row, rows are in the order of
  // their utterances, and no utterance among them is without frames. A row that is not extended is forgotten.
  virtual std::vector<float> step(std::span<const Extension> rows) = 0;
};

}  // namespace ds
