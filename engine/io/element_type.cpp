#include "engine/io/element_type.h"

#include <bit>
#include <cstring>
#include <map>

#include "common/error.h"

namespace ds {
namespace {

float from_half(uint32_t bits) {
  const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
  // A subnormal half is a normal float, so a thread that flushes subnormal numbers to zero still keeps it.
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

template <class Stored, class Convert>
std::vector<float> each_converted(std::string_view bytes, Convert convert) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + i * sizeof stored, sizeof stored);
    values[i] = convert(stored);
  }
  return values;
}

}  // namespace

uint64_t element_bytes(std::string_view type) {
  static const std::map<std::string_view, uint64_t> sizes = {
      {"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8}, {"I32", 4}, {"I16", 2},
      {"I8", 1},  {"U64", 8}, {"U32", 4}, {"U16", 2},  {"U8", 1},  {"BOOL", 1}};
  const auto found = sizes.find(type);
  if (found == sizes.end()) fail("the element type {:.40} is unknown", type);
  return found->second;
}

std::vector<float> to_floats(std::string_view type, std::string_view bytes) {
  if (type == "F32") return each_converted<float>(bytes, [](float value) { return value; });
  if (type == "F64") return each_converted<double>(bytes, [](double value) { return static_cast<float>(value); });
  if (type == "F16") return each_converted<uint16_t>(bytes, [](uint32_t bits) { return from_half(bits); });
  if (type == "BF16")
    return each_converted<uint16_t>(bytes, [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  fail("its elements are {}, not floating-point numbers", type);
}

}  // namespace ds
