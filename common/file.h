#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace ds {

// An open file whose every failure is an Error with its path and the system's reason.
class File {
 public:
  static File open(const std::filesystem::path& path);
  // Empties the file if it exists.
  static File create(const std::filesystem::path& path);
  // Creates the file if it is missing. It can be read anywhere, and is written at its end.
  static File append(const std::filesystem::path& path);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;
  void read_at(uint64_t offset, void* bytes, size_t count) const;
  void write(std::string_view bytes);
  void truncate(uint64_t size);
  // Returns when what was written is on the disk.
  void sync();
  enum class Lock { taken, held_by_another, unsupported };
  // An advisory lock until the file is closed. Network file systems need the file to be open for writing.
  Lock try_lock();
  // The same, once no other holds it. It returns at once where there are no locks.
  void wait_for_lock();
  // Makes others' try_lock() fail, as far as that can be done.
  void share_lock();

 private:
  friend class MappedFile;

  File(std::filesystem::path path, int flags, std::string_view action);
  [[noreturn]] void fail_to(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

// The whole of a file, which may be a pipe. Refuses one of more than `limit` bytes.
std::string read_small_file(const std::filesystem::path& path, size_t limit);

bool is_device_or_pipe(const std::filesystem::path& path);

// Writes to a new dsengine-RANDOM.NAME.partial, which commit() syncs and renames. Until then the old file stays whole,
// and the new one gets its mode. A link is followed. A device or a pipe, such as /dev/stdout, is only written to.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();

  void write(std::string_view bytes) { file().write(bytes); }
  void commit();
  // Only renames, for a file that is cheap to write again should the machine crash.
  void commit_unsynced();

 private:
  File& file();

  std::filesystem::path path_;
  bool in_place_;
  std::optional<File> file_;
};

}  // namespace ds
