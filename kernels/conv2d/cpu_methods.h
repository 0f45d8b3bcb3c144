// Two ways to take time out of a convolution, which leaves a BinConv. Neither computes the bias's gradient.
#pragma once

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/conv2d/conv2d.h"

namespace ds::kernels::cpu {

// For any shape.
void direct_conv(CpuStream& stream, const Conv2dForward& a);
void direct_conv(CpuStream& stream, const Conv2dBackward& a);

// For a time stride of 1.
void fourier_conv(CpuStream& stream, const Conv2dForward& a);
void fourier_conv(CpuStream& stream, const Conv2dBackward& a);

}  // namespace ds::kernels::cpu
