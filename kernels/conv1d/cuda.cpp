// Chooses how to convolve, by the layer and the precision.
#include "kernels/base/cuda/matrix.h"
#include "kernels/conv1d/cuda_methods.h"
#include "kernels/epilogue/cuda_after_product.h"

namespace ds::kernels {
namespace {

using namespace cuda;

bool suits_timeline(const CudaStream& stream, Precision precision, const Conv1dShape& shape) {
  const int unit = is_narrow(weight_type(precision)) ? kNarrowUnit : 1;
  return stream.has_fast_kernels() && shape.group_inputs() % unit == 0 && shape.group_outputs() % unit == 0;
}

// Returns whether the bias has been added.
bool set_conv1d_result(CudaStream& stream, const Conv1dForward& a) {
  if (const auto direct = as_one_channel(stream, a, a.y)) {
    direct->convolve(stream, a.bias, /*relu=*/false, a.y);
  } else if (suits_timeline(stream, a.precision, a.shape)) {
    return conv1d_on_timeline(stream, a);
  } else {
    conv1d_by_unfolding(stream, a);
  }
  return true;
}

}  // namespace

void run(CudaStream& stream, const Conv1dForward& a) {
  if (a.y.size() == 0) return;
  const bool has_bias = set_conv1d_result(stream, a);
  finish_product(stream, a.y, has_bias ? In{} : a.bias, a.epilogue);
}

void run(CudaStream& stream, const Conv1dBackward& a) {
  if (a.dy.size() == 0) return stream.zero(a.dx.data, a.dx.size() * size_of(a.dx.dtype));
  if (const auto direct = as_one_channel(stream, a, a.dy)) {
    direct->add_gradients(stream, {}, a.dy, a.dweight, a.dbias);
    Conv1dBackward rest = a;
    rest.dweight = {};
    if (a.dx.given()) conv1d_by_unfolding(stream, rest);
    return;
  }
  suits_timeline(stream, a.precision, a.shape) ? conv1d_on_timeline(stream, a) : conv1d_by_unfolding(stream, a);
  if (a.dbias.given()) add_column_sums(stream, matrix(a.dy), a.dbias.as<float>());
}

}  // namespace ds::kernels
