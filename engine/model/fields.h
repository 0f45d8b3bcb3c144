// Reading the items of a model file's metadata. For sources only, since it brings in JSON.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "engine/io/json.h"
#include "engine/io/safetensors.h"

namespace ds {

inline const std::string& field(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail("\"{}\" is missing", key);
  return found->second;
}

template <class T>
T json_field(const Metadata& metadata, const std::string& key) {
  return parse_shallow_json(field(metadata, key), 2).get<T>();
}

// The first enumerator if the key is missing.
template <class Enum>
Enum named_field(const Metadata& metadata, const std::string& key, std::span<const std::string_view> names) {
  if (!metadata.contains(key)) return {};
  const auto found = std::find(names.begin(), names.end(), metadata.at(key));
  if (found == names.end()) fail("{} \"{:.40}\" is not known", key, metadata.at(key));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace ds
