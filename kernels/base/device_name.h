#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "kernels/base/device.h"

namespace ds {

// Of "cpu", "cuda", "cpu:N" or "cuda:N".
inline std::optional<Device> device_named(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  if (kind != "cpu" && kind != "cuda") return std::nullopt;
  int index = 0;
  if (kind.size() < name.size()) {
    const auto result = std::from_chars(name.data() + kind.size() + 1, name.data() + name.size(), index);
    if (result.ec != std::errc() || result.ptr != name.data() + name.size() || index < 0) return std::nullopt;
  }
  return kind == "cpu" ? Device::cpu(index) : Device::cuda(index);
}

}  // namespace ds
