// The arithmetic of one cuDNN recurrent layer over packed sequences.
#pragma once

#include <library_types.h>

#include <cstdint>
#include <vector>

#include "tests/cuda_sim/libraries/matrix.h"

namespace ds::sim {

enum class Cell { tanh, gru, lstm };

// Where one linear layer lies in the weight space, in elements.
struct LinearPlace {
  int64_t matrix, bias, columns;
};

// The weight space holds its matrices and biases in a scrambled order, with gaps between them.
class RecurrentLayer {
 public:
  RecurrentLayer(Cell cell, int inputs, int hidden, int directions, Precision precision, cudaDataType type);

  int gates() const { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }
  // `id` is cuDNN's linLayerID: the gates on the input, then the gates on the state.
  const LinearPlace& place(int direction, int id) const { return places_[direction * 2 * gates() + id]; }
  int64_t weight_count() const { return weight_count_; }
  bool gaps_are_zero(const float* weights) const;
  // Floats kept between the passes, for each frame and direction.
  int64_t kept_width() const { return int64_t{gates() + 1} * hidden; }

  const Cell cell;
  const int inputs, hidden, directions;
  const Precision precision;
  const cudaDataType type;  // of all that the caller sees. The states are rounded to it after each step

 private:
  std::vector<LinearPlace> places_;
  std::vector<int64_t> gaps_;
  int64_t weight_count_ = 0;
};

// Step 0 of every sequence, then step 1 of those still running, and so on.
class Packing {
 public:
  explicit Packing(const std::vector<int>& falling_lengths);

  int steps() const { return static_cast<int>(first_rows_.size()) - 1; }
  int64_t rows() const { return first_rows_.back(); }
  int64_t first_row(int step) const { return first_rows_[step]; }
  // 0 before the first step and after the last.
  int64_t running(int step) const {
    return step < 0 || step >= steps() ? 0 : first_rows_[step + 1] - first_rows_[step];
  }

 private:
  std::vector<int64_t> first_rows_;
};

// hx and cx, hy and cy, or their gradients: [directions, sequences, hidden]. Either may be null.
template <class Float>
struct EndStates {
  Float *h, *c;
};

// `kept` is [directions, rows, kept_width]. The first pass fills it, the second turns it into the gates' gradients, and
// the third adds to `dweights` from those. The last two take the first states to be zero.
void recur_forward(const RecurrentLayer& layer, const Packing& packing, const float* weights, const float* x, float* y,
                   EndStates<const float> first, EndStates<float> last, float* kept);
void recur_backward_data(const RecurrentLayer& layer, const Packing& packing, const float* weights, const float* y,
                         const float* dy, EndStates<const float> dlast, float* dx, float* kept);
void recur_backward_weights(const RecurrentLayer& layer, const Packing& packing, const float* x, const float* y,
                            const float* kept, float* dweights);

}  // namespace ds::sim
