#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/mapped_file.h"

namespace ds::data {

// Bytes that never change, in a mapped file or on the heap. Copies share them.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes) : heap_(std::make_shared<const std::string>(std::move(bytes))), bytes_(*heap_) {}
  Blob(std::shared_ptr<const MappedFile> file, size_t offset, size_t size)
      : file_(std::move(file)), bytes_(reinterpret_cast<const char*>(file_->bytes().data()) + offset, size) {}

  std::string_view bytes() const { return bytes_; }
  // Null for the heap.
  const MappedFile* file() const { return file_.get(); }

 private:
  std::shared_ptr<const std::string> heap_;
  std::shared_ptr<const MappedFile> file_;
  std::string_view bytes_;
};

}  // namespace ds::data
