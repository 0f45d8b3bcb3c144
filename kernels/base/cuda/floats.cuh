// Device memory that holds f32, bf16 or f16, read and written as floats. The type is known only at run time. That costs
// a branch that all threads take alike, which a kernel that is bound by memory does not feel.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "kernels/base/view.h"

namespace ds::kernels::cuda {

// Two neighbouring 16-bit values are one word, with the first in its low half.
template <DType kType>
__device__ float2 widen_pair(uint32_t bits) {
  if constexpr (kType == DType::bf16) {
    return {__int_as_float(static_cast<int>(bits << 16)), __int_as_float(static_cast<int>(bits & 0xFFFF0000U))};
  } else {
    return __half22float2(__half2_raw{static_cast<uint16_t>(bits), static_cast<uint16_t>(bits >> 16)});
  }
}

// To the nearest. A value too large for f16 becomes infinite.
template <DType kType>
__device__ uint32_t round_pair(float first, float second) {
  if constexpr (kType == DType::bf16) {
    const __nv_bfloat162_raw raw = __floats2bfloat162_rn(first, second);
    return raw.x | uint32_t{raw.y} << 16;
  } else {
    const __half2_raw raw = __floats2half2_rn(first, second);
    return raw.x | uint32_t{raw.y} << 16;
  }
}

// Neighbouring values in a thread's registers. N is kNarrowUnit, which is loaded 16 bytes at a time, or 1.
template <int N>
struct Pack {
  float values[N];

  __device__ float& operator[](int k) { return values[k]; }
  __device__ float operator[](int k) const { return values[k]; }
};

// make(0), make(1), ...
template <int N, class Make>
__device__ Pack<N> pack_of(const Make& make) {
  Pack<N> pack;
#pragma unroll
  for (int k = 0; k < N; ++k) pack[k] = make(k);
  return pack;
}

template <int N>
__device__ Pack<N> operator+(const Pack<N>& a, const Pack<N>& b) {
  return pack_of<N>([&](int k) { return a[k] + b[k]; });
}

template <int N>
__device__ Pack<N> operator*(const Pack<N>& a, const Pack<N>& b) {
  return pack_of<N>([&](int k) { return a[k] * b[k]; });
}

template <int N>
__device__ Pack<N> operator*(const Pack<N>& a, float factor) {
  return pack_of<N>([&](int k) { return a[k] * factor; });
}

template <DType kType>
__device__ Pack<kNarrowUnit> widen_unit(uint4 bits) {
  const float2 a = widen_pair<kType>(bits.x), b = widen_pair<kType>(bits.y);
  const float2 c = widen_pair<kType>(bits.z), d = widen_pair<kType>(bits.w);
  return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

template <DType kType>
__device__ uint4 round_unit(const Pack<kNarrowUnit>& p) {
  return {round_pair<kType>(p[0], p[1]), round_pair<kType>(p[2], p[3]), round_pair<kType>(p[4], p[5]),
          round_pair<kType>(p[6], p[7])};
}

// A unit as it lies in memory. A kernel that fetches all its operands before it widens any waits for memory only once.
struct FetchedUnit {
  uint4 first, second;  // the second is for f32
  DType dtype;

  __device__ Pack<kNarrowUnit> widened() const {
    if (dtype == DType::bf16) return widen_unit<DType::bf16>(first);
    if (dtype == DType::f16) return widen_unit<DType::f16>(first);
    const uint32_t words[] = {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w};
    return pack_of<kNarrowUnit>([&](int k) { return __int_as_float(static_cast<int>(words[k])); });
  }
};

// Indices count elements. That of a whole unit must be aligned to 16 bytes.
template <class Void>
struct AnyFloats {
  Void* data = nullptr;
  DType dtype = DType::f32;

  AnyFloats() = default;
  __host__ __device__ AnyFloats(Void* address, DType type = DType::f32) : data(address), dtype(type) {}
  template <class Other>
  AnyFloats(const View<Other>& view) : data(view.data), dtype(view.dtype) {
    if (!is_narrow(dtype)) require_dtype(dtype, DType::f32);
  }

  // False for an optional argument that was left out.
  __host__ __device__ explicit operator bool() const { return data != nullptr; }

  // Zeros unless it is `wanted`.
  __device__ FetchedUnit fetch(int64_t i, bool wanted = true) const {
    FetchedUnit unit{.dtype = dtype};
    const int64_t halves = dtype == DType::f32 ? 2 * i : i;
    if (wanted) unit.first = *at<uint16_t, uint4>(halves);
    if (wanted && dtype == DType::f32) unit.second = *at<uint16_t, uint4>(halves + kNarrowUnit);
    return unit;
  }

  template <int N>
  __device__ Pack<N> load(int64_t i) const {
    if constexpr (N == 1) {
      if (dtype == DType::f32) return {{*at<float>(i)}};
      const uint32_t bits = *at<uint16_t>(i);
      return {{(dtype == DType::bf16 ? widen_pair<DType::bf16>(bits) : widen_pair<DType::f16>(bits)).x}};
    } else {
      static_assert(N == kNarrowUnit);
      return fetch(i).widened();
    }
  }

  template <int N>
  __device__ void store(int64_t i, const Pack<N>& p) const {
    if constexpr (N == 1) {
      if (dtype == DType::f32) {
        *at<float>(i) = p[0];
      } else {
        *at<uint16_t>(i) = static_cast<uint16_t>(dtype == DType::bf16 ? round_pair<DType::bf16>(p[0], 0)
                                                                      : round_pair<DType::f16>(p[0], 0));
      }
    } else if (dtype == DType::f32) {
      *at<float, float4>(i) = float4{p[0], p[1], p[2], p[3]};
      *at<float, float4>(i + 4) = float4{p[4], p[5], p[6], p[7]};
    } else {
      const uint4 bits = dtype == DType::bf16 ? round_unit<DType::bf16>(p) : round_unit<DType::f16>(p);
      *at<uint16_t, uint4>(i) = bits;
    }
  }

  __device__ float get(int64_t i) const { return load<1>(i)[0]; }
  __device__ void set(int64_t i, float value) const { store<1>(i, {{value}}); }

 private:
  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Void>, const T*, T*>;

  template <class Element, class Access = Element>
  __device__ Pointer<Access> at(int64_t i) const {
    return reinterpret_cast<Pointer<Access>>(static_cast<Pointer<Element>>(data) + i);
  }
};

using FloatsIn = AnyFloats<const void>;
using FloatsOut = AnyFloats<void>;

}  // namespace ds::kernels::cuda
