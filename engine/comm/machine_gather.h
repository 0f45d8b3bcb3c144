// How the processes of one machine tell each other what they can use of it, before their ranks start.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <vector>

#include "engine/comm/ranks.h"

namespace ds::comm {

// The bytes of each of cluster.local_processes(), which must all call this. Throws, naming one that has not in time.
std::vector<std::vector<char>> gather_bytes_on_machine(Cluster& cluster, std::span<const char> own,
                                                       double timeout_seconds);

template <class T>
requires std::is_trivially_copyable_v<T> std::vector<std::vector<T>> gather_on_machine(Cluster& cluster,
                                                                                       const std::vector<T>& own,
                                                                                       double timeout_seconds) {
  const std::span own_bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T));
  std::vector<std::vector<T>> all;
  for (const std::vector<char>& bytes : gather_bytes_on_machine(cluster, own_bytes, timeout_seconds)) {
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(all.emplace_back(bytes.size() / sizeof(T)).data()));
  }
  return all;
}

}  // namespace ds::comm
