// The parts of the CUDA language that nvcc has built in. Included ahead of every .cu file that is compiled as C++.
#pragma once

#include <cuda_runtime.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA has these overloads outside namespace std

#include <bit>
#include <cstring>
#include <type_traits>

#include "tests/cuda_sim/shim/device_calls.h"

// Blocks run one at a time, and the simulator poisons the library's thread-local storage before each.
#undef __shared__
#define __shared__ thread_local
#undef __launch_bounds__
#define __launch_bounds__(...)

inline constexpr const uint3& threadIdx = ds::sim::position.thread;
inline constexpr const uint3& blockIdx = ds::sim::position.block;
inline constexpr const dim3& blockDim = ds::sim::position.block_size;
inline constexpr const dim3& gridDim = ds::sim::position.grid_size;
inline constexpr int warpSize = 32;

namespace ds::sim {

// `source` counts from the start of the caller's group of `width` lanes. Outside the group, a lane keeps its value.
template <class T>
T shuffle(unsigned mask, T value, int source, int width, Site site) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(uint64_t));
  const int lane = lane_index();
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = warp_call(WarpCall::shuffle, mask, bits, source >= 0 && source < width ? lane - lane % width + source : lane,
                   site);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T, class Update>
T update_atomically(T* address, Update update) {
  const AtomicAccess scope;
  const T old = *address;
  *address = update(old);
  return old;
}

}  // namespace ds::sim

#define DS_SIM_SITE ds::sim::Site site = ds::sim::Site::here()

inline void __syncthreads(DS_SIM_SITE) { ds::sim::block_barrier(false, site); }
inline int __syncthreads_count(int vote, DS_SIM_SITE) { return ds::sim::block_barrier(vote != 0, site); }
inline int __syncthreads_or(int vote, DS_SIM_SITE) { return ds::sim::block_barrier(vote != 0, site) != 0; }
inline int __syncthreads_and(int vote, DS_SIM_SITE) { return ds::sim::block_barrier(vote == 0, site) == 0; }

inline void __syncwarp(unsigned mask = ~0U, DS_SIM_SITE) {
  ds::sim::warp_call(ds::sim::WarpCall::barrier, mask, 0, 0, site);
}
inline unsigned __ballot_sync(unsigned mask, int vote, DS_SIM_SITE) {
  return static_cast<unsigned>(ds::sim::warp_call(ds::sim::WarpCall::ballot, mask, vote != 0, 0, site));
}
inline int __any_sync(unsigned mask, int vote, DS_SIM_SITE) { return __ballot_sync(mask, vote, site) != 0; }
inline int __all_sync(unsigned mask, int vote, DS_SIM_SITE) { return __ballot_sync(mask, vote, site) == mask; }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize, DS_SIM_SITE) {
  return ds::sim::shuffle(mask, value, lane & (width - 1), width, site);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize, DS_SIM_SITE) {
  return ds::sim::shuffle(mask, value, ds::sim::lane_index() % width - static_cast<int>(delta), width, site);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize, DS_SIM_SITE) {
  return ds::sim::shuffle(mask, value, ds::sim::lane_index() % width + static_cast<int>(delta), width, site);
}
// Unlike the others, this one may read from an earlier group.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize, DS_SIM_SITE) {
  const int lane = ds::sim::lane_index();
  return ds::sim::shuffle(mask, value, (lane ^ bits) / width > lane / width ? lane : lane ^ bits, warpSize, site);
}

#undef DS_SIM_SITE

// Floating-point operands follow fmin and fmax, which drop a NaN.
template <class A, class B, class T = std::common_type_t<A, B>>
T min(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return fmin(T(a), T(b));
  return T(b) < T(a) ? T(b) : T(a);
}
template <class A, class B, class T = std::common_type_t<A, B>>
T max(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return fmax(T(a), T(b));
  return T(a) < T(b) ? T(b) : T(a);
}

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return ds::sim::update_atomically(address, [value](T old) { return old + value; });
}
template <class T>
T atomicMin(T* address, std::type_identity_t<T> value) {
  return ds::sim::update_atomically(address, [value](T old) { return min(old, value); });
}
template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return ds::sim::update_atomically(address, [value](T old) { return max(old, value); });
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline float rsqrtf(float x) { return 1.0F / sqrtf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline double rsqrt(double x) { return 1.0 / sqrt(x); }
long long clock64();  // never defined, since nothing here is timed; it lets clang-tidy read the hardware tests
// glibc declares these names but does not export them.
#define __expf expf
#define __logf logf
