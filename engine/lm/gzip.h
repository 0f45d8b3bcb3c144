#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct gzFile_s;

namespace ds::lm {

// Reads a file from start to end, and unpacks it if it is gzipped.
class GzipReader {
 public:
  explicit GzipReader(const std::filesystem::path& path);

  // Fills the start of the buffer and says how much; 0 at the end.
  size_t read(std::span<char> buffer);

 private:
  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

// Such members, one after another, are a gzip file.
std::string gzip_member(std::string_view bytes);

}  // namespace ds::lm
