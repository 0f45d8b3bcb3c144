// Host values as bytes for Communicator::all_gather(). Messages pass between copies of one program and are never
// stored.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "common/error.h"
#include "engine/comm/communicator.h"

namespace ds {

class Message {
 public:
  Message() = default;
  explicit Message(std::string bytes) : bytes_(std::move(bytes)) {}

  // T is trivially copyable, or a string or vector of such things, to any depth.
  template <class T>
  Message& put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      put(value.size()).bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
    return *this;
  }

  // In the order of put().
  template <class T>
  T take() {
    T value{};
    if constexpr (std::is_trivially_copyable_v<T>) {
      take_bytes(&value, sizeof value);
    } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      value.resize(take<size_t>());
      take_bytes(value.data(), value.size() * sizeof(value[0]));
    } else {
      value.resize(take<size_t>());
      for (auto& item : value) item = take<typename T::value_type>();
    }
    return value;
  }

  // Every rank's message, in rank order.
  std::vector<Message> exchange(Communicator& ranks) const {
    std::vector<Message> all;
    for (std::string& bytes : ranks.all_gather(bytes_)) all.emplace_back(std::move(bytes));
    return all;
  }

 private:
  void take_bytes(void* to, size_t count) {
    if (count > bytes_.size() - taken_) fail("a message from another rank ends early; do all run the same release?");
    if (count > 0) std::memcpy(to, bytes_.data() + taken_, count);
    taken_ += count;
  }

  std::string bytes_;
  size_t taken_ = 0;
};

template <class T>
std::vector<T> from_each_rank(Communicator& ranks, const T& mine) {
  std::vector<T> all;
  for (Message& message : Message().put(mine).exchange(ranks)) all.push_back(message.take<T>());
  return all;
}

template <class T>
T from_first_rank(Communicator& ranks, const T& mine) {
  return from_each_rank(ranks, mine).front();
}

inline bool on_any_rank(Communicator& ranks, bool mine) {
  const std::vector<int> all = from_each_rank(ranks, mine ? 1 : 0);
  return std::find(all.begin(), all.end(), 1) != all.end();
}

}  // namespace ds
