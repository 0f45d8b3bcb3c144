// Writes pickles and PyTorch files, for the cases that no reference file has. Each function gives the instructions that
// leave one value on the stack.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/tensor.h"
#include "tests/support/files.h"

namespace ds::test::py {

using Entries = std::vector<std::pair<std::string, std::string>>;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string repeated(const std::string& part, size_t times);

std::string text(const std::string& value);
std::string integer(int64_t value);
std::string tuple(const std::vector<std::string>& items);
std::string dict(const Entries& entries);
// `name` is the module, a newline and the function.
std::string call(const std::string& name, const std::vector<std::string>& arguments);

struct Storage {
  std::string key;
  int64_t elements = 0;
  std::string type = "FloatStorage";
};
std::string tensor(const Storage& storage, int64_t offset, const Shape& shape, const Shape& strides);

// The bytes of each storage, by its key.
using Storages = std::map<std::string, std::string>;

std::string legacy_file(const std::string& object, const Storages& storages = {});
std::string zip_archive(const Entries& files, bool compressed = false);
std::string zip_file(const std::string& object, const Storages& storages = {}, bool compressed = false);

// A state_dict whose tensors each have a storage of their own.
class StateDict {
 public:
  void add(const std::string& name, const Shape& shape, const std::vector<float>& values);
  std::string object() const { return dict(entries_); }
  const Storages& storages() const { return storages_; }

 private:
  Entries entries_;
  Storages storages_;
};

}  // namespace ds::test::py
