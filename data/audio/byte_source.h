#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "common/file.h"
#include "data/audio/audio_source.h"

namespace ds::data {

// The bytes of a recording: a regular file or a range of one, a WAV in a Kaldi archive (wav.ark:OFFSET), memory or a
// pipe. Reads may run past the end, and then give fewer bytes.
class ByteSource {
 public:
  explicit ByteSource(const AudioSource& source);
  // Only the last mebibyte of a pipe can be read again.
  ByteSource(std::string name, int pipe);

  const std::string& name() const { return name_; }
  bool is_pipe() const { return pipe_ >= 0; }
  // A pipe's is more than any that it will reach.
  int64_t size() const { return size_; }
  // Changes when the file does. Empty unless it is a file.
  std::string version() const;

  int64_t read(int64_t offset, char* bytes, int64_t count) const;
  std::string read(int64_t offset, int64_t count) const;
  // Waits only for a pipe's next byte.
  int64_t read_some(int64_t offset, char* bytes, int64_t count) const;

 private:
  void open_in_archive(const std::string& archive, int64_t offset);
  int64_t read_pipe(int64_t offset, char* bytes, int64_t count, int64_t least) const;

  std::string name_;
  std::optional<File> file_;
  std::string_view memory_;
  int pipe_ = -1;
  mutable std::string recent_;  // of the pipe
  mutable int64_t first_ = 0;   // where the recording starts in the file, or `recent_` in the pipe
  int64_t size_ = 0;
};

// A place in such bytes, for a C library's callbacks, through which no exception may unwind.
class ByteCursor {
 public:
  // The library sees the bytes from `first` on.
  explicit ByteCursor(const ByteSource& bytes, int64_t first = 0) : bytes_(&bytes), first_(first) {}

  int64_t size() const { return bytes_->size() - first_; }
  int64_t offset() const { return offset_; }
  // As lseek().
  int64_t seek(int64_t offset, int whence) noexcept;
  int64_t read(void* bytes, int64_t count, bool waits_for_all) noexcept;
  // Throws what a read could not.
  void check() const;

 private:
  const ByteSource* bytes_;
  int64_t first_, offset_ = 0;
  std::exception_ptr failure_;
};

// Bytes past the end count as zero.
uint64_t integer_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = false);

}  // namespace ds::data
