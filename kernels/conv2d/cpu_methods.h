// Four ways to convolve. The first two take time out, which leaves a BinConv. None computes the bias's gradient.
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

// For 3 x 3 filters that keep the size, with channels in multiples of 32.
bool suits_winograd(const ConvShape& shape);
void winograd_conv(CpuStream& stream, const Conv2dForward& a);
void winograd_conv(CpuStream& stream, const Conv2dBackward& a);

// For any shape, in bf16.
void patch_conv(CpuStream& stream, const Conv2dForward& a);
void patch_conv(CpuStream& stream, const Conv2dBackward& a);

}  // namespace ds::kernels::cpu
