// A linear layer is cuBLAS's work, but for the bias.
#include "kernels/base/cuda/matrix.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

using namespace cuda;

void run(CudaStream& stream, const LinearForward& a) {
  set_product(stream, a.precision, matrix(a.x), matrix(a.weight, a.cache).t(), a.y.as<float>());
  if (a.epilogue == nullptr && !a.bias.given()) return;
  EpilogueForward rest =
      a.epilogue != nullptr ? *a.epilogue : EpilogueForward{.x = {a.y.data, a.y.dtype, a.y.rows, a.y.cols}, .y = a.y};
  rest.bias = a.bias;
  if (a.bias.given() && rest.y.data != a.y.data) rest.u = a.y;
  run(stream, rest);
}

void run(CudaStream& stream, const LinearBackward& a) {
  if (a.dx.given()) set_product(stream, a.precision, matrix(a.dy), matrix(a.weight), a.dx.as<float>());
  if (a.dweight.given()) add_product(stream, a.precision, matrix(a.dy).t(), matrix(a.x), a.dweight.as<float>());
  if (a.dbias.given()) add_column_sums(stream, matrix(a.dy), a.dbias.as<float>());
}

}  // namespace ds::kernels
