#pragma once

#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "common/file.h"

struct archive;

namespace ds {

// Writes a plain tar archive whole or not at all. The same members give the same bytes.
class TarWriter {
 public:
  explicit TarWriter(const std::filesystem::path& path);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter() = default;

  // `name` is ASCII, and under 100 bytes.
  void add(const std::string& name, std::string_view bytes);
  void commit();

 private:
  void require(bool succeeded) const;

  AtomicFile file_;
  std::exception_ptr failure_;  // of a write, which must not unwind through the library
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace ds
