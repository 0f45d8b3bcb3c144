#pragma once

#include "kernels/epilogue/epilogue.h"

namespace ds::kernels::cuda {

// Adds the bias to y, which a product has left without it, and runs the epilogue of y in the same pass. Either may be
// left out.
inline void finish_product(CudaStream& stream, const Out& y, const In& bias, const EpilogueForward* epilogue) {
  EpilogueForward rest = epilogue != nullptr ? *epilogue : EpilogueForward{.x = y, .y = y};
  if (bias.given()) {
    rest.bias = bias;
    if (rest.y.data != y.data) rest.u = y;
  }
  if (epilogue != nullptr || bias.given()) run(stream, rest);
}

}  // namespace ds::kernels::cuda
