#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "common/error.h"
#include "common/file.h"
#include "data/audio/audio_source.h"

namespace ds::data {

// A regular file, or its bytes in memory, whose reads may run past its end, and then give fewer bytes.
class ByteSource {
 public:
  explicit ByteSource(const AudioSource& source)
      : file_(source.bytes() ? std::nullopt : std::optional(open(source.path()))),
        memory_(source.bytes().value_or("")),
        size_(static_cast<int64_t>(file_ ? file_->size() : memory_.size())) {}

  int64_t size() const { return size_; }

  int64_t read(int64_t offset, char* bytes, int64_t count) const {
    count = std::max<int64_t>(std::min(count, size_ - offset), 0);
    if (file_) {
      file_->read_at(offset, bytes, count);
    } else if (count > 0) {
      memory_.copy(bytes, count, offset);
    }
    return count;
  }

  std::string read(int64_t offset, int64_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(read(offset, bytes.data(), count));
    return bytes;
  }

 private:
  static File open(const std::filesystem::path& path) {
    std::error_code reported_by_open;
    const std::filesystem::file_type type = std::filesystem::status(path, reported_by_open).type();
    if (type == std::filesystem::file_type::not_found) fail("{} does not exist", path.string());
    // Opening a named pipe would wait for a writer.
    if (type == std::filesystem::file_type::fifo) fail("{} is a pipe, not a regular file", path.string());
    return File::open(path);
  }

  std::optional<File> file_;
  std::string_view memory_;
  int64_t size_;
};

}  // namespace ds::data
