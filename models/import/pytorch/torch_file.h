#pragma once

#include <filesystem>
#include <memory>

#include "engine/io/stored_tensors.h"
#include "models/import/pytorch/container.h"

namespace ds {

// What torch.save() wrote, in either container. It and its tensors are for one thread at a time.
// docs/reference/migrating.md lists the limits.
class TorchFile {
 public:
  // Throws, naming the file and the cause.
  explicit TorchFile(const std::filesystem::path& path);
  // One that lies in an archive under that name.
  TorchFile(const std::filesystem::path& name, ZipBytes bytes);

  // The object that was saved.
  Pickled root() const;
  // The entries of one of its dicts that are tensors. Each has been checked against the file, so that a caller may take
  // memory for them. They may outlive this object.
  StoredTensors tensors(const Pickled& dict) const;

 private:
  class Storages;

  std::filesystem::path path_;
  std::shared_ptr<Storages> storages_;
};

// Of a safetensors file, or of a PyTorch file that is just a state_dict().
StoredTensors read_tensors(const std::filesystem::path& path);

}  // namespace ds
