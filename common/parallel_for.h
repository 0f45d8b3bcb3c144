#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

namespace ds {

// Calls work(i) for each i below `count`, in no particular order, on the caller's thread and `threads` - 1 others.
template <class Work>
void parallel_for(int64_t count, int threads, const Work& work) {
  std::atomic<int64_t> next = 0;
  const auto take_turns = [&] {
    for (int64_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> others;
  for (int i = 1; i < threads && i < count; ++i) others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace ds
