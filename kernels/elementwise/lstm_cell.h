// One step of an LSTM, from its gates before their activations:
//   c' = sigmoid(f) c + sigmoid(i) tanh(g)    h' = sigmoid(o) tanh(c')
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct LstmCellForward {
  In gates;  // [rows, 4 * hidden]: i, f, g, o
  In cell;   // [rows, hidden]
  Out y;     // [rows, 2 * hidden]: h', c'
};
DS_KERNEL(LstmCellForward);

struct LstmCellBackward {
  In gates, cell, dy;
  Out dgates, dcell;
};
DS_KERNEL(LstmCellBackward);

}  // namespace ds::kernels
