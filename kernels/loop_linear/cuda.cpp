#include "kernels/base/cuda/matrix.h"
#include "kernels/loop_linear/loop_linear.h"

namespace ds::kernels {

void run(CudaStream& stream, const LinearInputGradient& a) {
  cuda::set_product(stream, a.precision, cuda::matrix(a.dy), cuda::matrix(a.weight, a.cache), a.dx);
}

}  // namespace ds::kernels
