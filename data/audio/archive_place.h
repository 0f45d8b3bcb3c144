// PATH:OFFSET, with which Kaldi's tables point into an archive.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ds::data {

// A whole number from 0 up, and nothing else.
inline std::optional<int64_t> parse_index(std::string_view digits) {
  int64_t value = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (result.ec != std::errc() || result.ptr != digits.data() + digits.size() || value < 0) return std::nullopt;
  return value;
}

struct ArchivePlace {
  std::string_view path;  // the whole text, if there is no offset
  std::optional<int64_t> offset;
};

inline ArchivePlace split_offset(std::string_view text) {
  const size_t colon = text.rfind(':');
  const std::optional<int64_t> offset =
      colon == std::string_view::npos ? std::nullopt : parse_index(text.substr(colon + 1));
  return {offset ? text.substr(0, colon) : text, offset};
}

}  // namespace ds::data
