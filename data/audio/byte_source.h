#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace ds::data {

// An open regular file, read at any offset.
class ByteSource {
 public:
  // Throws, naming the file and the cause.
  explicit ByteSource(const std::filesystem::path& path);
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  ~ByteSource();

  int64_t size() const { return size_; }
  // Both give fewer bytes at the end of the file, and after a read error.
  int64_t read(int64_t offset, char* bytes, int64_t count) const;
  std::string read(int64_t offset, int64_t count) const;

 private:
  int descriptor_;
  int64_t size_ = 0;
};

}  // namespace ds::data
