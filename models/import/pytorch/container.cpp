#include "models/import/pytorch/container.h"

#include <map>

#include "common/error.h"
#include "engine/core/tensor.h"
#include "engine/io/element_type.h"

namespace ds {

StorageId StorageId::of(const Pickled& id) {
  constexpr size_t kLongestKey = 64;
  static const std::map<std::string_view, std::string_view> types = {
      {"DoubleStorage", "F64"}, {"FloatStorage", "F32"},  {"HalfStorage", "F16"},  {"BFloat16Storage", "BF16"},
      {"LongStorage", "I64"},   {"IntStorage", "I32"},    {"ShortStorage", "I16"}, {"CharStorage", "I8"},
      {"ByteStorage", "U8"},    {"UntypedStorage", "U8"}, {"BoolStorage", "BOOL"}};
  const std::string_view name = id.item(1).text(), key = id.item(2).text();
  const std::optional<int64_t> elements = id.item(4).integer();
  if (id.item(0).text() != "storage" || key.empty() || key.size() > kLongestKey || !elements)
    fail("a tensor has no storage");
  const auto type = types.find(name.substr(name.rfind('.') + 1));
  if (type == types.end()) fail("storages of type {:.60} are not supported", name);
  return {.key = std::string(key), .type = type->second, .elements = element_count({*elements})};
}

uint64_t StorageId::bytes() const { return static_cast<uint64_t>(elements) * element_bytes(type); }

}  // namespace ds
