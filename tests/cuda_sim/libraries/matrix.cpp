#include "tests/cuda_sim/libraries/matrix.h"

#include <Eigen/Core>
#include <bit>

namespace ds::sim {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class M>
using Strided = Eigen::Map<M, Eigen::Unaligned, Eigen::OuterStride<>>;

float cut_to_tf32(float x) { return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & 0xFFFFE000U); }

Matrix<double> widen(const Operand& x, Precision precision) {
  const Strided<const Matrix<float>> stored(x.data, x.rows, x.cols, Eigen::OuterStride<>(x.stride));
  if (precision == Precision::tf32) return stored.unaryExpr(&cut_to_tf32).cast<double>();
  return stored.cast<double>();
}

template <class Use>
void with_matrix(const Operand& x, Precision precision, const Use& use) {
  const Matrix<double> stored = widen(x, precision);
  x.transposed ? use(stored.transpose()) : use(stored);
}

}  // namespace

void add_product(float* c, int64_t c_stride, Operand a, Operand b, Precision precision, float alpha) {
  Matrix<double> product;
  with_matrix(a, precision, [&](const auto& left) {
    with_matrix(b, precision, [&](const auto& right) { product.noalias() = left * right; });
  });
  Strided<Matrix<float>>(c, product.rows(), product.cols(), Eigen::OuterStride<>(c_stride)) +=
      alpha * product.cast<float>();
}

}  // namespace ds::sim
