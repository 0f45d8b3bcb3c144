// One recurrent layer, with PyTorch's gate order. With u = weight_ih x + bias_ih and v = weight_hh h + bias_hh:
//   tanh           h' = tanh(u + v)
//   gru (r, z, n)  r = sigmoid(u_r + v_r), z = sigmoid(u_z + v_z), n = tanh(u_n + r v_n), h' = (1 - z) n + z h
//   lstm (i, f, g, o), a = u + v
//                  c' = sigmoid(a_f) c + sigmoid(a_i) tanh(a_g), h' = sigmoid(a_o) tanh(c')
// States start at zero unless they are carried. A second direction starts at each sequence's own last frame.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"
#include "kernels/base/weight_cache.h"

namespace ds::kernels {

enum class RnnCell { gru, lstm, tanh };

enum class RnnOutput {
  summed,        // [frames, hidden]: the sum of the directions' h'
  side_by_side,  // [frames, directions * hidden]
  final_state,   // [sequences, 2 * hidden]: the last h' beside the last c' of an LSTM with one direction
};

struct RnnShape {
  RnnCell cell;
  int32_t inputs, hidden, directions;
  RnnOutput output = RnnOutput::summed;

  constexpr int32_t gates() const { return cell == RnnCell::lstm ? 4 : cell == RnnCell::gru ? 3 : 1; }
  constexpr int32_t output_width() const {
    return output == RnnOutput::final_state ? 2 * hidden : output == RnnOutput::summed ? hidden : directions * hidden;
  }
  // The parts that are added to make y.
  constexpr int32_t addends() const { return output == RnnOutput::summed ? directions : 1; }
  constexpr int32_t first_column(int direction) const {
    return output == RnnOutput::side_by_side ? direction * hidden : 0;
  }
};

// One direction's parameters, or their gradients.
template <class T>
struct RnnTensors {
  T weight_ih;         // [gates * hidden, inputs]
  T weight_hh;         // [gates * hidden, hidden]
  T bias_ih, bias_hh;  // [gates * hidden]
};

// On a GPU, x, y, their gradients and weight_ih may have the precision's 16 bits. Such a weight may have rows of zeros
// after its own, up to a multiple of kNarrowUnit. A final state is f32, as is the y of a carried one.
struct RnnForward {
  Precision precision;
  RnnShape shape;
  const Layout& layout;
  In x;  // [frames, inputs]
  std::array<RnnTensors<In>, 2> weights;
  Out y;               // see RnnOutput
  Saved* saved;        // null in inference
  WeightCache* cache;  // optional
  // Optional, for inference on one sequence in one direction. [2, hidden]: h and an LSTM's c before the first frame,
  // and on return after the last.
  InOut carried = {};
  Out narrow_y = {};                              // optional, on a GPU: y again, in 16 bits
  std::array<WeightCache*, 2> input_caches = {};  // optional, on a GPU: for each weight_ih
};
DS_KERNEL(RnnForward);

// Runs at most once for each forward pass: it may overwrite what that saved.
struct RnnBackward {
  Precision precision;
  RnnShape shape;
  const Layout& layout;
  In x;
  std::array<RnnTensors<In>, 2> weights;
  Saved& saved;
  In dy;
  Out dx;                                     // optional
  std::array<RnnTensors<InOut>, 2> dweights;  // added into; all or none are given
  std::array<WeightCache*, 2> input_caches = {};
};
DS_KERNEL(RnnBackward);

}  // namespace ds::kernels
