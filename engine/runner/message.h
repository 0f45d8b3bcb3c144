// Host values as bytes for Communicator::all_gather(). Messages pass between copies of one program and are never
// stored.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/packing.h"
#include "engine/comm/communicator.h"

namespace ds {

class Message {
 public:
  Message() = default;
  explicit Message(std::string bytes) : bytes_(std::move(bytes)) {}

  // Anything that pack() takes.
  template <class T>
  Message& put(const T& value) {
    pack(value, bytes_);
    return *this;
  }

  // In the order of put().
  template <class T>
  T take() {
    std::string_view rest = std::string_view(bytes_).substr(taken_);
    T value = unpack<T>(rest);
    taken_ = bytes_.size() - rest.size();
    return value;
  }

  // Every rank's message, in rank order.
  std::vector<Message> exchange(Communicator& ranks) const {
    std::vector<Message> all;
    for (std::string& bytes : ranks.all_gather(bytes_)) all.emplace_back(std::move(bytes));
    return all;
  }

 private:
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
