// Which elements dropout keeps: a function of a key and a position, the same on every back end.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/random.h"
#include "kernels/base/kernel.h"

namespace ds::kernels {

// A layer's mask for a sequence has the key sequences[s] / layer_name.
struct MaskKeys {
  std::span<const RandomKey> sequences;  // host
  std::string_view layer_name;

  RandomKey of(int32_t sequence) const { return sequences[sequence] / layer_name; }
};

constexpr uint32_t dropout_threshold(float rate) { return static_cast<uint32_t>(static_cast<double>(rate) * 0x1p32); }

// The arithmetic is 32-bit so that it vectorises.
DS_HOST_DEVICE inline bool dropout_keeps(uint64_t key, uint32_t position, uint32_t threshold) {
  uint32_t h = (position + static_cast<uint32_t>(key)) * 0x9E3779B1U;
  h = (h ^ (h >> 16) ^ static_cast<uint32_t>(key >> 32)) * 0x85EBCA6BU;
  h = (h ^ (h >> 13)) * 0xC2B2AE35U;
  return (h ^ (h >> 16)) >= threshold;
}

}  // namespace ds::kernels
