// y = x / (1 - rate) where kept, else 0. The mask is a function of the sequence's key and the element's position in
// that sequence, the same on every back end, so the backward pass is this kernel applied to dy.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

struct Dropout {
  float rate;  // in [0, 1)
  const Layout& layout;
  std::span<const uint64_t> keys;  // host, one per sequence
  In x;
  Out y;                 // may be x
  bool rectify = false;  // whether x goes through a ReLU first
};
DS_KERNEL(Dropout);

constexpr uint32_t dropout_threshold(float rate) { return static_cast<uint32_t>(static_cast<double>(rate) * 0x1p32); }

// `position` is frame * width + column. The arithmetic is 32-bit so that it vectorises.
DS_HOST_DEVICE inline bool dropout_keeps(uint64_t key, uint32_t position, uint32_t threshold) {
  uint32_t h = (position + static_cast<uint32_t>(key)) * 0x9E3779B1U;
  h = (h ^ (h >> 16) ^ static_cast<uint32_t>(key >> 32)) * 0x85EBCA6BU;
  h = (h ^ (h >> 13)) * 0xC2B2AE35U;
  return (h ^ (h >> 16)) >= threshold;
}

}  // namespace ds::kernels
