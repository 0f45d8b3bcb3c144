// The safetensors container: a 64-bit header length, a JSON header, and the tensors' little-endian bytes.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/file.h"
#include "engine/core/tensor.h"

namespace ds {

using Metadata = std::map<std::string, std::string>;

// Opening checks the whole header against the file's size, so no later read can leave the file.
class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;  // "F32", "I16"...
    Shape shape;
    uint64_t offset = 0, bytes = 0;  // in the file
  };

  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Entry& entry(const std::string& name) const;

  // T is float, int16_t or int32_t, and must be the stored type.
  template <class T = float>
  std::vector<T> read(const std::string& name) const;
  // From any floating-point type.
  std::vector<float> read_as_float(const std::string& name) const;

 private:
  File file_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

struct NamedTensor {
  std::string name;
  Shape shape;
  std::span<const float> values;
};

// Replaces the file whole or not at all.
void write_safetensors(const std::filesystem::path& path, const Metadata& metadata,
                       std::span<const NamedTensor> tensors);

}  // namespace ds
