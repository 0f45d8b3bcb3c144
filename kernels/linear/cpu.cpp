#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/epilogue/cpu_parts.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const LinearForward& a) {
  const Addend bias = a.bias.given() ? Addend::bias(a.bias.as<float>()) : Addend{};
  if (a.cache == nullptr) {
    multiply(stream, a.x, a.weight, Order::transposed, a.precision, bias, sums_for(a.y), finishing(a.y, a.epilogue));
  } else {
    const auto packed_in = [&](const Buffer& memory) {
      return Packed(memory.as<float>(), a.weight.cols, a.weight.rows, a.precision);
    };
    const auto packed = WeightCache::packed(stream, a.cache, a.precision, [&] {
      Buffer memory = stream.allocate_array<float>(Packed::size(a.weight.cols, a.weight.rows, a.precision));
      pack(stream, a.weight, Order::transposed, packed_in(memory));
      return memory;
    });
    multiply(stream, a.x, packed_in(*packed), bias, sums_for(a.y), finishing(a.y, a.epilogue));
  }
}

void run(CpuStream& stream, const LinearBackward& a) {
  const ConstMatrix dy = matrix_of(a.dy);
  if (a.dx.given()) {
    const Matrix dx = matrix_of(a.dx);
    multiply(stream, dy, a.weight, Order::as_is, a.precision, a.adds_to_dx ? Addend::of(dx) : Addend{}, dx);
  }
  if (a.dweight.given()) add_transposed_product(stream, dy, a.x, matrix_of(a.dweight), a.precision);
  if (a.dbias.given()) add_column_sums(stream, dy, {a.dbias.as<float>()});
}

}  // namespace ds::kernels
