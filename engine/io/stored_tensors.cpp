#include "engine/io/stored_tensors.h"

#include <memory>

#include "common/error.h"
#include "engine/io/safetensors.h"

namespace ds {

StoredTensors safetensors_tensors(const SafetensorsFile& opened) {
  const auto file = std::make_shared<const SafetensorsFile>(opened);
  StoredTensors tensors;
  for (const auto& [name, entry] : file->entries())
    tensors[name] = {entry.shape, [file, key = name] { return file->tensor(key); }};
  return tensors;
}

void rename_prefix(StoredTensors& tensors, std::string_view from, std::string_view to) {
  StoredTensors renamed;
  while (!tensors.empty()) {
    auto node = tensors.extract(tensors.begin());
    if (node.key().starts_with(from)) node.key().replace(0, from.size(), to);
    const auto result = renamed.insert(std::move(node));
    if (!result.inserted) fail("tensor {} comes twice, once with the prefix {}", result.position->first, from);
  }
  tensors = std::move(renamed);
}

void drop_prefix(StoredTensors& tensors, std::string_view prefix) {
  std::erase_if(tensors, [&](const auto& entry) { return entry.first.starts_with(prefix); });
}

void drop_suffix(StoredTensors& tensors, std::string_view suffix) {
  std::erase_if(tensors, [&](const auto& entry) { return entry.first.ends_with(suffix); });
}

int64_t extent_of(const StoredTensors& tensors, const std::string& name, size_t dimension) {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail("tensor {} is missing", name);
  const Shape& shape = found->second.shape;
  if (dimension >= shape.size()) fail("tensor {} is {}, which is too few dimensions", name, to_string(shape));
  return shape[dimension];
}

}  // namespace ds
