#include "kernels/rnn/cpu_cells.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rnn/cpu_cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

// Activations get loops of their own: short iterations overlap in the processor, and long ones do not.
template <Vec (*Activation)(Vec)>
void activate_gate(const CellForward& f, int gate) {
  float* u = f.gates + gate * f.hidden;
  const float* v = f.v + gate * f.hidden;
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) at.store(Activation(at.load(u) + at.load(v)), u);
}

// For a gate that sees only the sum of u and v.
HWY_INLINE void store_gradient(const CellBackward& f, const Cursor& at, int gate, Vec gradient) {
  at.store(gradient, f.gates + gate * f.hidden);
  at.store(gradient, f.dv + gate * f.hidden);
}

void tanh_forward(const CellForward& f) {
  activate_gate<tanh>(f, 0);
  std::copy(f.gates + f.units.begin, f.gates + f.units.end, f.next_h + f.units.begin);
}

void tanh_backward(const CellBackward& f) {
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) {
    store_gradient(f, at, 0, (at.load(f.dy) + at.load(f.dh)) * tanh_slope(at.load(f.gates)));
    at.store(splat(0), f.dh);
  }
}

void gru_forward(const CellForward& f) {
  activate_gate<sigmoid>(f, 0);
  activate_gate<sigmoid>(f, 1);
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) {
    const Vec r = at.load(f.gates), z = at.load(f.gates + f.hidden), v_n = at.load(f.v + 2 * f.hidden);
    const Vec n = tanh(hn::MulAdd(r, v_n, at.load(f.gates + 2 * f.hidden)));
    at.store(n, f.gates + 2 * f.hidden);
    at.store(v_n, f.extra);
    at.store(hn::MulAdd(z, at.load(f.h) - n, n), f.next_h);
  }
}

void gru_backward(const CellBackward& f) {
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) {
    const Vec r = at.load(f.gates), z = at.load(f.gates + f.hidden), n = at.load(f.gates + 2 * f.hidden);
    const Vec dh = at.load(f.dy) + at.load(f.dh);
    const Vec du_n = hn::NegMulAdd(dh, z, dh) * tanh_slope(n);
    store_gradient(f, at, 0, du_n * at.load(f.extra) * sigmoid_slope(r));
    store_gradient(f, at, 1, dh * (at.load(f.h) - n) * sigmoid_slope(z));
    at.store(du_n, f.gates + 2 * f.hidden);
    at.store(du_n * r, f.dv + 2 * f.hidden);
    at.store(du_n * r, f.extra);
    at.store(dh * z, f.dh);
  }
}

void lstm_forward(const CellForward& f) {
  activate_gate<sigmoid>(f, 0);
  activate_gate<sigmoid>(f, 1);
  activate_gate<tanh>(f, 2);
  activate_gate<sigmoid>(f, 3);
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) {
    const Vec input = at.load(f.gates), forget = at.load(f.gates + f.hidden);
    const Vec candidate = at.load(f.gates + 2 * f.hidden), output = at.load(f.gates + 3 * f.hidden);
    const Vec c = at.load(f.c), next_c = hn::MulAdd(forget, c, input * candidate);
    at.store(c, f.extra);
    at.store(next_c, f.c);
    at.store(output * tanh(next_c), f.next_h);
  }
}

void lstm_backward(const CellBackward& f) {
  for (Cursor at(f.units.begin, f.units.end); at.more(); at.advance()) {
    const Vec input = at.load(f.gates), forget = at.load(f.gates + f.hidden);
    const Vec candidate = at.load(f.gates + 2 * f.hidden), output = at.load(f.gates + 3 * f.hidden);
    const Vec c = at.load(f.extra), squashed = tanh(hn::MulAdd(forget, c, input * candidate));
    const Vec dh = at.load(f.dy) + at.load(f.dh);
    const Vec dc = hn::MulAdd(dh * output, tanh_slope(squashed), at.load(f.dc));
    store_gradient(f, at, 0, dc * candidate * sigmoid_slope(input));
    store_gradient(f, at, 1, dc * c * sigmoid_slope(forget));
    store_gradient(f, at, 2, dc * input * tanh_slope(candidate));
    store_gradient(f, at, 3, dh * squashed * sigmoid_slope(output));
    at.store(dc * forget, f.dc);
    at.store(splat(0), f.dh);
  }
}

Cell target_cell(RnnCell cell) {
  if (cell == RnnCell::gru) return {gru_forward, gru_backward};
  if (cell == RnnCell::lstm) return {lstm_forward, lstm_backward};
  return {tanh_forward, tanh_backward};
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_cell);
Cell cell_functions(RnnCell cell) { return HWY_DYNAMIC_DISPATCH(target_cell)(cell); }

}  // namespace ds::kernels::cpu
#endif
