#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

struct archive;

namespace ds {

// Goes once through a tar archive, plain or gzipped, by libarchive, which is loaded on first use. It writes nothing to
// disk. Errors do not name the file.
class TarReader {
 public:
  struct Member {
    std::string name;  // as the archive has it, so not to be trusted as a path
    uint64_t size = 0;
    std::optional<uint64_t> offset;  // of its bytes in the file, if they lie there as they are
  };

  explicit TarReader(const std::filesystem::path& path);

  // The next plain file. Throws if the archive is cut short or damaged.
  std::optional<Member> next();
  // All of that member, whose size the caller has found acceptable.
  std::string read(const Member& member);
  bool is_gzipped() const;
  // How far it has read, counted as in a plain archive.
  uint64_t unpacked_bytes() const;

 private:
  [[noreturn]] void fail_as_damaged() const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace ds
