// |DFT|^2 of real frames. Highway includes this once for each instruction set, hence the unusual guard.
#if defined(DS_POWER_SPECTRUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DS_POWER_SPECTRUM_INL_H
#undef DS_POWER_SPECTRUM_INL_H
#else
#define DS_POWER_SPECTRUM_INL_H
#endif

#include <array>
#include <span>
#include <utility>

#include "data/features/fft_plan.h"
#include "data/features/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::data::HWY_NAMESPACE {

using Root = FftPlan::Root;

struct Complex {
  Lanes re, im;
};

inline Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
inline Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
inline Complex operator*(const Complex& a, float scale) { return {a.re * scale, a.im * scale}; }
inline Complex operator*(const Complex& a, Root w) { return {a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re}; }
inline Complex times_minus_i(const Complex& a) { return {a.im, -a.re}; }
inline Complex conjugate(const Complex& a) { return {a.re, -a.im}; }
inline Lanes norm(const Complex& a) { return a.re * a.re + a.im * a.im; }

// The DFTs of 2, 4 and 5 points, which are the factors of the usual window lengths.
inline std::array<Complex, 2> butterfly(const std::array<Complex, 2>& a) { return {a[0] + a[1], a[0] - a[1]}; }

inline std::array<Complex, 4> butterfly(const std::array<Complex, 4>& a) {
  const Complex even_sum = a[0] + a[2], even_difference = a[0] - a[2];
  const Complex odd_sum = a[1] + a[3], odd_difference = times_minus_i(a[1] - a[3]);
  return {even_sum + odd_sum, even_difference + odd_difference, even_sum - odd_sum, even_difference - odd_difference};
}

inline std::array<Complex, 5> butterfly(const std::array<Complex, 5>& a) {
  constexpr float kCos72 = 0.309016994F, kSin72 = 0.951056516F, kCos144 = -0.809016994F, kSin144 = 0.587785252F;
  const Complex sum1 = a[1] + a[4], difference1 = times_minus_i(a[1] - a[4]);
  const Complex sum2 = a[2] + a[3], difference2 = times_minus_i(a[2] - a[3]);
  const Complex cos1 = a[0] + sum1 * kCos72 + sum2 * kCos144, sin1 = difference1 * kSin72 + difference2 * kSin144;
  const Complex cos2 = a[0] + sum1 * kCos144 + sum2 * kCos72, sin2 = difference1 * kSin144 - difference2 * kSin72;
  return {a[0] + sum1 + sum2, cos1 + sin1, cos2 + sin2, cos2 - sin2, cos1 - sin1};
}

// A pass splits each of `stride` interleaved transforms into `Radix` shorter ones.
template <int Radix>
void pass(const Complex* in, Complex* out, std::span<const Root> roots, int stride) {
  const int part = static_cast<int>(roots.size()) / Radix;
  for (int base = 0; base < part; base += stride) {
    std::array<Root, Radix> twiddles;
    for (int r = 0; r < Radix; ++r) twiddles[r] = roots[base * r];
    for (int q = 0; q < stride; ++q) {
      std::array<Complex, Radix> points;
      for (int j = 0; j < Radix; ++j) points[j] = in[base + q + j * part];
      points = butterfly(points);
      out[base * Radix + q] = points[0];
      for (int r = 1; r < Radix; ++r) out[base * Radix + q + r * stride] = points[r] * twiddles[r];
    }
  }
}

inline void pass_of_any_radix(const Complex* in, Complex* out, std::span<const Root> roots, int stride, int radix) {
  const int part = static_cast<int>(roots.size()) / radix;
  for (int base = 0; base < part; base += stride) {
    for (int q = 0; q < stride; ++q) {
      for (int r = 0; r < radix; ++r) {
        Complex sum = in[base + q];
        for (int j = 1, turn = r; j < radix; ++j, turn += turn + r < radix ? r : r - radix) {
          sum = sum + in[base + q + j * part] * roots[turn * part];
        }
        out[base * radix + q + r * stride] = sum * roots[base * r];
      }
    }
  }
}

// Returns whichever of the two buffers holds the result.
inline Complex* transform(const FftPlan& plan, Complex* values, Complex* spare) {
  int stride = 1;
  for (const int radix : plan.radices) {
    switch (radix) {
      case 2: pass<2>(values, spare, plan.roots, stride); break;
      case 4: pass<4>(values, spare, plan.roots, stride); break;
      case 5: pass<5>(values, spare, plan.roots, stride); break;
      default: pass_of_any_radix(values, spare, plan.roots, stride, radix);
    }
    std::swap(values, spare);
    stride *= radix;
  }
  return values;
}

// [length] -> [bins]. `scratch` has room for twice the plan's points.
inline void power_spectrum(const FftPlan& plan, const Lanes* frames, Lanes* power, Complex* scratch) {
  const int points = plan.points;
  const bool packed = points != plan.length;
  for (int n = 0; n < points; ++n) {
    scratch[n] = packed ? Complex{frames[2 * n], frames[2 * n + 1]} : Complex{frames[n], Lanes{}};
  }
  const Complex* z = transform(plan, scratch, scratch + points);
  if (!packed) {
    for (int k = 0; k < plan.bins(); ++k) power[k] = norm(z[k]);
    return;
  }
  // Symmetry separates the spectra of the even and the odd samples, and each pair of them gives two bins.
  for (int k = 0; 2 * k <= points; ++k) {
    const Complex mirrored = conjugate(z[k == 0 ? 0 : points - k]);
    const Complex even = z[k] + mirrored;
    const Complex odd = times_minus_i(z[k] - mirrored) * plan.unpacking_roots[k];
    power[k] = norm(even + odd) * 0.25F;
    power[points - k] = norm(even - odd) * 0.25F;
  }
}

}  // namespace ds::data::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
