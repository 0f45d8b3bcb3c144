// What every model file and checkpoint has, whatever it holds: a format, checksums, and perhaps a base file whose
// tensors it borrows. docs/reference/files.md defines them.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/error.h"
#include "engine/io/safetensors.h"
#include "engine/io/stored_tensors.h"

namespace ds {

// Not damaged, but written by a later release.
class LaterFormat : public Error {
 public:
  using Error::Error;
};

using TensorChecksums = std::map<std::string, uint64_t>;

class CheckedFile {
 public:
  // Reads only the header. Throws if that is damaged, foreign or of a later release.
  explicit CheckedFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  // In the present format, whichever the file has.
  const Metadata& metadata() const { return metadata_; }
  // As the file states it. It stands for all that the file holds or borrows.
  const std::string& checksum() const { return checksum_; }
  const TensorChecksums& tensor_checksums() const { return tensor_checksums_; }

  // Those that it holds itself.
  StoredTensors tensors() const;
  // Reads them all. Throws if the file does not match its checksums.
  void verify() const;
  // Those that it leaves to its base file, verified. Throws if that is missing or has others.
  StoredTensors borrowed_tensors() const;

 private:
  SafetensorsFile file_;
  Metadata metadata_;
  std::string checksum_;
  TensorChecksums tensor_checksums_;
};

// Whether it is a file of ours, of any format. Throws for a safetensors file with a damaged header.
bool is_model_file(const std::filesystem::path& path);

// Replaces the file whole or not at all, and refuses values that are not finite. A tensor that `base` holds with the
// same bits is left out if `may_borrow` allows it. `base` must lie in the same folder, and may be null.
void write_checked_file(const std::filesystem::path& path, Metadata metadata, std::vector<NamedTensor> tensors,
                        const CheckedFile* base = nullptr,
                        const std::function<bool(const std::string& name)>& may_borrow = nullptr);

// The checksum() that such a file would have.
std::string checksum_of(Metadata metadata, const std::vector<NamedTensor>& tensors);

}  // namespace ds
