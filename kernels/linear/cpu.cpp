#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const LinearForward& a) {
  const ConstMatrix weight = matrix_of(a.weight);
  const auto packed_in = [&](const Buffer& memory) {
    return Packed(memory.as<float>(), weight.cols, weight.rows, stream.precision());
  };
  const auto packed = WeightCache::packed(stream, a.cache, [&] {
    Buffer memory = stream.allocate_array<float>(Packed::size(weight.cols, weight.rows, stream.precision()));
    pack(stream, weight, Order::transposed, packed_in(memory));
    return memory;
  });
  const Addend bias = a.bias.given() ? Addend::bias(a.bias.as<float>()) : Addend{};
  multiply(stream, matrix_of(a.x), packed_in(*packed), bias, matrix_of(a.y));
  if (a.epilogue != nullptr) run(stream, *a.epilogue);
}

void run(CpuStream& stream, const LinearBackward& a) {
  const ConstMatrix dy = matrix_of(a.dy);
  if (a.dx.given()) multiply(stream, dy, matrix_of(a.weight), {}, matrix_of(a.dx), stream.precision());
  if (a.dweight.given()) add_transposed_product(stream, dy, matrix_of(a.x), matrix_of(a.dweight), stream.precision());
  if (a.dbias.given()) add_column_sums(stream, dy, {a.dbias.as<float>()});
}

}  // namespace ds::kernels
