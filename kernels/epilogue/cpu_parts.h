// An epilogue on a part of its matrix, for a task that has just made that part or is about to use it.
#pragma once

#include "kernels/base/cpu/gemm.h"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels::cpu {

void apply_epilogue(const EpilogueForward& a, Range rows, Range cols);
// But for dbias.
void apply_epilogue_gradient(const EpilogueBackward& a, Range rows);
// For a product that is to fill `y`, before an epilogue that may be null. If y has 16 bits, the sums stay in the tasks'
// scratch memory, and reach y only if the epilogue does not overwrite it.
Matrix sums_for(Out y);
WhenWhole finishing(Out y, const EpilogueForward* epilogue);

// With dropout, all its rows are of one sequence.
struct EpiloguePart {
  Range rows, cols;
  uint64_t key = 0;
  int64_t first_frame = 0;
  ConstMatrix x = {};  // if it is given, it stands for this part of x
};

}  // namespace ds::kernels::cpu
