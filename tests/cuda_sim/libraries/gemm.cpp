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

  Range range(int64_t batches) const {
    const int64_t extent = (batches - 1) * batch_stride + (lines - 1) * leading + length;
    return {data, lines == 0 || length == 0 ? 0 : extent * bytes_of(type)};
  }

  // Of the range, without what lies between lines.
  size_t own_bytes(int64_t batches) const {
    return std::min<size_t>(range(batches).bytes, batches * lines * length * bytes_of(type));
  }

  // A later batch's first line starts within some line of the first batch, and may run on into the next.
  bool batches_overlap(int64_t batches) const {
    for (int64_t apart = 1; apart < batches; ++apart) {
      const int64_t line = apart * batch_stride / leading, place = apart * batch_stride % leading;
      if ((line < lines && place < length) || (line + 1 < lines && place + length > leading)) return true;
    }
    return false;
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

void compute_batches(Gemm g, float alpha, float beta) {
  for (int64_t batch = 0; batch < g.batches; ++batch) {
    compute(g, alpha, beta);
    for (BlasMatrix* x : {&g.a, &g.b, &g.c})
      x->data = static_cast<const char*>(x->data) + x->batch_stride * bytes_of(x->type);
  }
}

}  // namespace

cublasStatus_t enqueue_gemm(LibraryCall& call, const Gemm& gemm, Range workspace) {
  const StoredMatrix a(gemm.a, gemm.m, gemm.k), b(gemm.b, gemm.k, gemm.n), c(gemm.c, gemm.m, gemm.n);
  call.require(std::min({gemm.m, gemm.n, gemm.k, gemm.batches}) >= 0, "sizes must not be negative");
  call.require(a.type == b.type, "A and B must have one type");
  call.require(c.type == a.type || c.type == CUDA_R_32F, "C must be f32 or of A's type");
  for (const StoredMatrix& x : {a, b, c})
    call.require(x.leading >= std::max<int64_t>(1, x.length),
                 "a leading dimension must be at least 1 and the stored row count");
  if (gemm.m == 0 || gemm.n == 0 || gemm.batches == 0) return CUBLAS_STATUS_SUCCESS;
  if (std::min({a.batch_stride, b.batch_stride, c.batch_stride}) < 0) not_imitated("a negative batch stride");
  call.require(!c.batches_overlap(gemm.batches), "the batches of C must not overlap");
  // cuBLAS would take less alignment, and be slower.
  const bool narrow = a.type != CUDA_R_32F;
  for (const StoredMatrix& x : {a, b, c}) {
    call.require(!narrow || (x.length * bytes_of(x.type) % 16 == 0 && x.leading * bytes_of(x.type) % 16 == 0),
                 "for tensor cores every stored row count and leading dimension must be a multiple of 16 bytes");
    call.require(!narrow || x.batch_stride * bytes_of(x.type) % 16 == 0,
                 "for tensor cores every batch stride must be a multiple of 16 bytes");
  }
  const size_t alignment = narrow ? 16 : 4;
  call.reads("A", a.range(gemm.batches), alignment);
  call.reads("B", b.range(gemm.batches), alignment);
  if (gemm.bias != nullptr) call.reads("the bias", {gemm.bias, gemm.m * bytes_of(c.type)}, alignment);
  call.writes("C", c.range(gemm.batches), alignment);
  const int passes_over_c = call.host_scalar("beta", gemm.beta) == 0 ? 1 : 2;
  call.moves(a.own_bytes(gemm.batches) + b.own_bytes(gemm.batches) + passes_over_c * c.own_bytes(gemm.batches));
  call.scratches("the workspace", workspace);
  call.enqueue([gemm, alpha = call.host_scalar("alpha", gemm.alpha), beta = call.host_scalar("beta", gemm.beta)] {
    compute_batches(gemm, alpha, beta);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace ds::sim
