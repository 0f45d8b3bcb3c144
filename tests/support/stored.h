#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/error.h"
#include "engine/io/safetensors.h"
#include "engine/nn/parameters.h"

namespace ds::test {

// T is int16_t or int32_t, and must be the stored type.
template <class T>
std::vector<T> integers_in(const SafetensorsFile& file, const std::string& name) {
  if (file.entry(name).dtype != fmt::format("I{}", 8 * sizeof(T))) fail("{} is {}", name, file.entry(name).dtype);
  std::vector<T> values(element_count(file.entry(name).shape));
  file.with_bytes(
      name, [&](auto bytes) { std::copy(bytes.begin(), bytes.end(), reinterpret_cast<std::byte*>(values.data())); });
  return values;
}

inline ParameterStore::Source from_floats(const std::function<std::vector<float>(const Parameter&)>& values_of) {
  return [values_of](const Parameter& p) { return StoredTensor::of({p.shape(), values_of(p)}); };
}

}  // namespace ds::test
