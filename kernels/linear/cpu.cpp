#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/epilogue/cpu_parts.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// A weight that fp16 holds exactly, as it does Whisper's, is kept so even in fp32. The bits are the same, and a product
// of few rows waits for half the memory.
void multiply_by_cached(CpuStream& stream, const LinearForward& a, Addend bias) {
  const auto size_in = [&](Precision precision) { return Packed::size(a.weight.cols, a.weight.rows, precision); };
  const auto packed_in = [&](const Buffer& memory) {
    const bool is_halved = memory.bytes() < size_in(a.precision) * sizeof(float);
    return Packed(memory.as<float>(), a.weight.cols, a.weight.rows, is_halved ? Precision::fp16 : a.precision);
  };
  const auto packed = WeightCache::packed(stream, a.cache, a.precision, [&] {
    const bool halves = a.precision == Precision::fp32 && is_exact_in_fp16(a.weight);
    Buffer memory = stream.allocate_array<float>(size_in(halves ? Precision::fp16 : a.precision));
    pack(stream, a.weight, Order::transposed, packed_in(memory));
    return memory;
  });
  multiply(stream, a.x, packed_in(*packed), bias, sums_for(a.y), finishing(a.y, a.epilogue));
}

}  // namespace

void run(CpuStream& stream, const LinearForward& a) {
  const Addend bias = a.bias.given() ? Addend::bias(a.bias.as<float>()) : Addend{};
  if (a.cache != nullptr) return multiply_by_cached(stream, a, bias);
  multiply(stream, a.x, a.weight, Order::transposed, a.precision, bias, sums_for(a.y), finishing(a.y, a.epilogue));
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
