// AddressSanitizer's entry points, null in a program without it. This lets one build of the simulator serve all.
#pragma once

#include <cstddef>

extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* data, size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* data, size_t bytes);
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* next_stack, size_t next_bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** previous_stack, size_t* previous_bytes);
}
