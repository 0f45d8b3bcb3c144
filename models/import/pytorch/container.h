// The two ways in which torch.save() puts a pickle and the bytes of its storages into a file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "models/import/pytorch/pickle.h"

namespace ds {

// What a persistent id says of a storage.
struct StorageId {
  // Throws if it is no such id.
  static StorageId of(const Pickled& id);

  std::string key;
  std::string_view type;  // as element_bytes() knows it
  int64_t elements = 0;

  uint64_t bytes() const;
};

// Errors do not name the file.
class TorchContainer {
 public:
  virtual ~TorchContainer() = default;

  virtual const Pickle& pickle() const = 0;
  // Throws unless the file holds all of it.
  virtual void require(const StorageId& storage) const = 0;
  virtual std::string read(const StorageId& storage) const = 0;
};

// A stretch of a file or, with no path, bytes in memory.
struct ZipBytes {
  std::filesystem::path path;
  uint64_t offset = 0, size = 0;
  std::string unpacked;
};

// From PyTorch 1.6 on.
std::unique_ptr<TorchContainer> open_zip_container(ZipBytes bytes);
std::unique_ptr<TorchContainer> open_legacy_container(const std::filesystem::path& path);

}  // namespace ds
