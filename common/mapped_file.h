#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/file.h"

namespace ds {

// A file as read-only memory. Its pages are the system's cache, which every process that maps the file shares. It
// stays valid if the file is removed or replaced by renaming, but not if the file is written to.
class MappedFile {
 public:
  explicit MappedFile(File file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const File& file() const { return file_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // Takes the pages of some of its bytes out of this process. They come back when they are read.
  void release(std::span<const std::byte> part) const;
  // Throws if the file has been written to since it was mapped.
  void require_unchanged() const;

 private:
  struct Version {
    int64_t size, seconds, nanoseconds;

    bool operator==(const Version&) const = default;
  };
  Version version() const;

  File file_;
  Version mapped_version_;
  std::span<const std::byte> bytes_;
};

}  // namespace ds
