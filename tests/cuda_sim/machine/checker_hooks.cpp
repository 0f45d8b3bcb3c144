// The functions that the compiler calls under -fsanitize=thread.
#include <algorithm>
#include <cstdint>

#include "tests/cuda_sim/machine/checker.h"

// A 16-byte access may be a pair of 8-byte members; UBSan checks the alignment of vector types.
#define DS_ACCESS_HOOK(name, bytes, write)                                                            \
  void __tsan_##name(const void* address) {                                                           \
    ds::sim::checker::access(address, bytes, std::min(bytes, 8), write, __builtin_return_address(0)); \
  }
#define DS_ACCESS_HOOKS(bytes) DS_ACCESS_HOOK(read##bytes, bytes, false) DS_ACCESS_HOOK(write##bytes, bytes, true)

// Only the host code in a .cu file gets here, for reference counts and the guards of static variables.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DS_ATOMIC_HOOKS(bits, T)                                                                                     \
  T __tsan_atomic##bits##_load(const T* address, int) { return __atomic_load_n(address, __ATOMIC_SEQ_CST); }         \
  void __tsan_atomic##bits##_store(T* address, T value, int) { __atomic_store_n(address, value, __ATOMIC_SEQ_CST); } \
  T __tsan_atomic##bits##_fetch_add(T* address, T value, int) {                                                      \
    return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

DS_ACCESS_HOOKS(1)
DS_ACCESS_HOOKS(2)
DS_ACCESS_HOOKS(4)
DS_ACCESS_HOOKS(8)
DS_ACCESS_HOOKS(16)

void __tsan_read_range(const void* address, size_t bytes) {
  ds::sim::checker::access(address, bytes, 1, false, __builtin_return_address(0));
}
void __tsan_write_range(const void* address, size_t bytes) {
  ds::sim::checker::access(address, bytes, 1, true, __builtin_return_address(0));
}

DS_ATOMIC_HOOKS(8, uint8_t)
DS_ATOMIC_HOOKS(32, uint32_t)
DS_ATOMIC_HOOKS(64, uint64_t)

// The checker has no use for these.
void __tsan_init() {}
void __tsan_vptr_update(void* /*object*/, void* /*table*/) {}

}  // extern "C"
