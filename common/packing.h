// Values as bytes and back, for another process of the same release.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "common/error.h"

namespace ds {

// A struct lists its members for packing: static auto fields(auto& self) { return std::tie(self.a, self.b); }
template <class T>
concept HasFields = requires(T& value) {
  T::fields(value);
};
template <class T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <class T>
concept IsMap = requires {
  typename T::mapped_type;
};

// T is trivially copyable, has fields(), or is an optional, string, vector or map of such things.
template <class T>
void pack(const T& value, std::string& bytes) {
  if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { (pack(field, bytes), ...); }, T::fields(value));
  } else if constexpr (IsOptional<T>) {
    pack(value.has_value(), bytes);
    if (value) pack(*value, bytes);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (IsMap<T>) {
    pack(value.size(), bytes);
    for (const auto& [key, item] : value) {
      pack(key, bytes);
      pack(item, bytes);
    }
  } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
    pack(value.size(), bytes);
    bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
  } else {
    pack(value.size(), bytes);
    for (const auto& item : value) pack(item, bytes);
  }
}

template <class T>
std::string packed(const T& value) {
  std::string bytes;
  pack(value, bytes);
  return bytes;
}

inline void unpack_bytes(std::string_view& bytes, void* to, size_t count) {
  if (count > bytes.size()) fail("data from another process ends early; do all run the same release?");
  if (count > 0) std::memcpy(to, bytes.data(), count);
  bytes.remove_prefix(count);
}

// Takes a value from the front of `bytes`.
template <class T>
T unpack(std::string_view& bytes) {
  T value{};
  if constexpr (HasFields<T>) {
    std::apply([&]<class... Field>(Field&... field) { ((field = unpack<Field>(bytes)), ...); }, T::fields(value));
  } else if constexpr (IsOptional<T>) {
    if (unpack<bool>(bytes)) value = unpack<typename T::value_type>(bytes);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    unpack_bytes(bytes, &value, sizeof value);
  } else if constexpr (IsMap<T>) {
    for (auto left = unpack<size_t>(bytes); left > 0; --left) {
      auto& item = value[unpack<typename T::key_type>(bytes)];
      item = unpack<typename T::mapped_type>(bytes);
    }
  } else if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
    value.resize(unpack<size_t>(bytes));
    unpack_bytes(bytes, value.data(), value.size() * sizeof(value[0]));
  } else {
    value.resize(unpack<size_t>(bytes));
    for (auto& item : value) item = unpack<typename T::value_type>(bytes);
  }
  return value;
}

}  // namespace ds
