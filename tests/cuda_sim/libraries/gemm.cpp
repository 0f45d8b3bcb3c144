#include "tests/cuda_sim/libraries/gemm.h"

#include <algorithm>
#include <vector>

#include "tests/cuda_sim/libraries/narrow_values.h"

namespace ds::sim {
namespace {

// A matrix as it lies in memory: `lines` runs of `length` values.
struct StoredMatrix : BlasMatrix {
  // Takes the rows and columns of op(X).
  StoredMatrix(const BlasMatrix& x, int64_t rows, int64_t cols)
      : BlasMatrix(x), lines(operation == CUBLAS_OP_N ? cols : rows), length(operation == CUBLAS_OP_N ? rows : cols) {}

  Range range() const {
    return {data, lines == 0 || length == 0 ? 0 : ((lines - 1) * leading + length) * bytes_of(type)};
  }

  // Read as row-major, a column-major matrix is its own transpose. `storage` holds the values if they need widening.
  Operand transpose(std::vector<float>& storage) const {
    const bool transposed = operation != CUBLAS_OP_N;
    if (type == CUDA_R_32F) return {static_cast<const float*>(data), lines, length, leading, transposed};
    storage.resize(lines * length);
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t i = 0; i < length; ++i) storage[line * length + i] = load_value(data, type, line * leading + i);
    }
    return {storage.data(), lines, length, length, transposed};
  }

  int64_t lines, length;
};

// C^T = B^T A^T, all in row-major terms.
void compute(const Gemm& g, float alpha, float beta) {
  std::vector<float> a, b, sums(g.m * g.n);
  for (int64_t j = 0; j < g.n && (beta != 0 || g.bias != nullptr); ++j) {
    for (int64_t i = 0; i < g.m; ++i) {
      if (beta != 0) sums[j * g.m + i] = beta * load_value(g.c.data, g.c.type, j * g.c.leading + i);
      if (g.bias != nullptr) sums[j * g.m + i] += load_value(g.bias, g.c.type, i);
    }
  }
  add_product(sums.data(), g.m, StoredMatrix(g.b, g.k, g.n).transpose(b), StoredMatrix(g.a, g.m, g.k).transpose(a),
              g.precision, alpha);
  for (int64_t j = 0; j < g.n; ++j) {
    for (int64_t i = 0; i < g.m; ++i)
      store_value(const_cast<void*>(g.c.data), g.c.type, j * g.c.leading + i, sums[j * g.m + i]);
  }
}

}  // namespace

cublasStatus_t enqueue_gemm(LibraryCall& call, const Gemm& gemm, Range workspace) {
  const StoredMatrix a(gemm.a, gemm.m, gemm.k), b(gemm.b, gemm.k, gemm.n), c(gemm.c, gemm.m, gemm.n);
  call.require(std::min({gemm.m, gemm.n, gemm.k}) >= 0, "sizes must not be negative");
  call.require(a.type == b.type, "A and B must have one type");
  call.require(c.type == a.type || c.type == CUDA_R_32F, "C must be f32 or of A's type");
  for (const StoredMatrix& x : {a, b, c})
    call.require(x.leading >= std::max<int64_t>(1, x.length),
                 "a leading dimension must be at least 1 and the stored row count");
  if (gemm.m == 0 || gemm.n == 0) return CUBLAS_STATUS_SUCCESS;
  // cuBLAS would take less alignment, and be slower.
  const bool narrow = a.type != CUDA_R_32F;
  for (const StoredMatrix& x : {a, b, c}) {
    call.require(!narrow || (x.length * bytes_of(x.type) % 16 == 0 && x.leading * bytes_of(x.type) % 16 == 0),
                 "for tensor cores every stored row count and leading dimension must be a multiple of 16 bytes");
  }
  const size_t alignment = narrow ? 16 : 4;
  call.reads("A", a.range(), alignment);
  call.reads("B", b.range(), alignment);
  if (gemm.bias != nullptr) call.reads("the bias", {gemm.bias, gemm.m * bytes_of(c.type)}, alignment);
  call.host_scalar("beta", gemm.beta) == 0 ? call.writes("C", c.range(), alignment)
                                           : call.updates("C", c.range(), alignment);
  call.scratches("the workspace", workspace);
  call.enqueue([gemm, alpha = call.host_scalar("alpha", gemm.alpha), beta = call.host_scalar("beta", gemm.beta)] {
    compute(gemm, alpha, beta);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace ds::sim
