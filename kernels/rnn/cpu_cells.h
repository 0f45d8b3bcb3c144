// The arithmetic of one frame of one sequence, on a range of its hidden units. Gates lie `hidden` floats apart.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/matrix.h"
#include "kernels/rnn/rnn.h"

namespace ds::kernels::cpu {

struct CellForward {
  int64_t hidden;
  Range units;
  float* gates;    // u on entry, the activated gates on return
  const float* v;  // weight_hh h + bias_hh
  const float* h;
  float* next_h;
  float* c;      // an LSTM's cell state, updated
  float* extra;  // receives what else the gradient needs: a GRU's v_n, an LSTM's earlier c
};

struct CellBackward {
  int64_t hidden;
  Range units;
  float* gates;  // as the forward pass left them; du on return
  float* extra;  // likewise; a GRU's dv_n on return
  const float* h;
  const float* dy;
  float* dh;  // from the later frame; on return, what reaches the earlier one without passing through weight_hh
  float* dc;  // an LSTM's, updated
  float* dv;
};

struct Cell {
  void (*forward)(const CellForward& frame);
  void (*backward)(const CellBackward& frame);
};

Cell cell_functions(RnnCell cell);

}  // namespace ds::kernels::cpu
