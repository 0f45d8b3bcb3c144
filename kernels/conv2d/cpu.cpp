#include <algorithm>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/conv2d/conv2d.h"
#include "kernels/conv2d/cpu_methods.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// The transforms pay when they replace many taps and each transformed value then meets many weights. The batch has no
// say, or it would change a sequence's bits.
bool suits_fourier(const ConvShape& shape) {
  return shape.time.stride == 1 && shape.time.kernel >= 5 &&
         shape.freq.kernel * std::min(shape.in_channels, shape.out_channels) >= 32;
}

// The transforms would magnify bf16's rounding. Only AMX gains more from it than Winograd's does in fp32.
bool suits_patches(const ConvShape& shape, Precision precision) {
  constexpr int64_t kFewestChannels = 32;
  return float_precision_for(precision) == Precision::bf16 && shape.in_channels >= kFewestChannels &&
         !suits_fourier(shape) && (product_kernel(Precision::bf16).is_amx() || !suits_winograd(shape));
}

template <class Args>
void convolve(CpuStream& stream, const Args& a) {
  if (suits_patches(a.shape, a.precision)) return patch_conv(stream, a);
  if (suits_winograd(a.shape)) return winograd_conv(stream, a);
  suits_fourier(a.shape) ? fourier_conv(stream, a) : direct_conv(stream, a);
}

}  // namespace

void run(CpuStream& stream, const Conv2dForward& a) { convolve(stream, a); }

void run(CpuStream& stream, const Conv2dBackward& a) {
  convolve(stream, a);
  add_column_sums(stream, ConstMatrix{a.dy.as<float>(), a.dy.rows * a.shape.out_bins(), a.shape.out_channels},
                  {a.dbias.as<float>()});
}

}  // namespace ds::kernels
