// A linear layer is cuBLAS's work, but for its epilogue.
#include "kernels/base/cuda/matrix.h"

#include <utility>

#include "kernels/epilogue/cuda_after_product.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

using namespace cuda;

namespace {

Matrix weight_matrix(const In& weight, int64_t outputs, WeightCache* cache) {
  Matrix m = matrix(weight, cache);
  m.zero_rows = std::exchange(m.rows, outputs) > outputs;
  return m;
}

}  // namespace

void run(CudaStream& stream, const LinearForward& a) {
  const Matrix x = matrix(a.x), weight = weight_matrix(a.weight, a.y.cols, a.cache).t();
  const Matrix bias{.data = a.bias.data, .rows = 1, .cols = a.y.cols, .cache = a.bias_cache, .dtype = a.bias.dtype};
  const bool has_bias =
      a.bias.given() && is_narrow(a.y.dtype) && set_product_with_bias(stream, a.precision, x, weight, bias, a.y);
  if (!has_bias) set_product(stream, a.precision, x, weight, a.y);
  finish_product(stream, a.y, has_bias ? In{} : a.bias, a.epilogue);
}

void run(CudaStream& stream, const LinearBackward& a) {
  Matrix dy = matrix(a.dy);
  Buffer rounded;
  const DType factor_type = weight_type(a.precision);
  if (is_narrow(factor_type) && dy.dtype == DType::f32 && (a.dx.given() || a.dweight.given())) {
    // The gradient of logits comes in f32. The pass that sums it for the bias also rounds and pads it for both
    // products.
    const int64_t stride = in_narrow_units(dy.cols);
    rounded = stream.allocate_array<uint16_t>(dy.rows * stride);
    run(stream, EpilogueBackward{.dy = a.dy, .du = {rounded.data(), factor_type, dy.rows, stride}, .dbias = a.dbias});
    dy = {.data = rounded.data(),
          .rows = dy.rows,
          .cols = dy.cols,
          .stride = stride,
          .dtype = factor_type,
          .zero_cols = true};
  } else if (a.dbias.given()) {
    add_column_sums(stream, dy, a.dbias.as<float>());
  }
  if (a.dx.given())
    (a.adds_to_dx ? add_product : set_product)(stream, a.precision, dy, weight_matrix(a.weight, dy.cols, a.cache),
                                               a.dx);
  if (a.dweight.given()) add_product(stream, a.precision, dy.t(), matrix(a.x), a.dweight.as<float>());
}

}  // namespace ds::kernels
