// The safetensors container: a 64-bit header length, a JSON header, and the tensors' little-endian bytes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/core/host_tensor.h"

namespace ds {

using Metadata = std::map<std::string, std::string>;

// An I8 tensor of ours has its scales in the F32 tensor whose name is its own and this.
constexpr const char* kScalesSuffix = ".rotated_scales";
// One whose blocks are not rotated has this instead, and is read as F32.
constexpr const char* kPlainScalesSuffix = ".scales";

// Opening checks the whole header against the file's size, so no later read can leave the file.
class SafetensorsFile {
 public:
  struct Entry {
    std::string dtype;  // "F32", "I16"...
    Shape shape;
    uint64_t offset = 0, bytes = 0;  // in the file
  };

  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_->file().path(); }
  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Entry& entry(const std::string& name) const;

  // A view of the file, in the type that it has there. F64 is rounded, and integers without scales are refused.
  HostTensor tensor(const std::string& name) const;
  // Of a floating type, as f32.
  std::vector<float> read(const std::string& name) const { return tensor(name).floats(); }
  // Shows `use` a tensor's bytes, whatever they mean, and then releases their pages.
  void with_bytes(const std::string& name, const std::function<void(std::span<const std::byte>)>& use) const;

 private:
  std::shared_ptr<const MappedFile> file_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

// To be written in `dtype`, whatever type it is fetched in.
struct NamedTensor {
  std::string name;
  StoredTensor values;
  DType dtype = DType::f32;
};

// Fetches one tensor at a time. Replaces the file whole or not at all.
void write_safetensors(const std::filesystem::path& path, const Metadata& metadata, std::vector<NamedTensor> tensors);

}  // namespace ds
