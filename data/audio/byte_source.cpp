#include "data/audio/byte_source.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "data/audio/archive_place.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kEndless = int64_t{1} << 60;

}  // namespace

ByteSource::ByteSource(const AudioSource& source) : name_(source.name()) {
  if (source.bytes()) {
    memory_ = *source.bytes();
    size_ = std::ssize(memory_);
    return;
  }
  if (const std::optional<ByteRange>& range = source.range()) {
    file_.emplace(File::open(source.path()));
    first_ = range->first;
    size_ = range->count;
    return;
  }
  std::error_code reported_by_open;
  const fs::file_type type = fs::status(source.path(), reported_by_open).type();
  // Opening a named pipe would wait for a writer.
  if (type == fs::file_type::fifo) fail("{} is a pipe, not a regular file", name_);
  if (type != fs::file_type::not_found) {
    size_ = static_cast<int64_t>(file_.emplace(File::open(source.path())).size());
    return;
  }
  const auto [archive, offset] = split_offset(source.path().native());
  if (!offset || !fs::is_regular_file(archive, reported_by_open)) fail("{} does not exist", name_);
  open_in_archive(std::string(archive), *offset);
}

ByteSource::ByteSource(std::string name, int pipe) : name_(std::move(name)), pipe_(pipe), size_(kEndless) {}

void ByteSource::open_in_archive(const std::string& archive, int64_t offset) {
  first_ = offset;
  size_ = static_cast<int64_t>(file_.emplace(File::open(archive)).size()) - offset;
  const std::string head = read(0, 8);
  if (!head.starts_with("RIFF")) fail("{} has no WAV at byte {}", archive, offset);
  size_ = std::min(size_, static_cast<int64_t>(integer_at(head, 4, 4)) + 8);
}

std::string ByteSource::version() const {
  if (!file_) return "";
  std::error_code gone;
  return fmt::format("{} {} {} {}", fs::absolute(file_->path(), gone).string(), first_, size_,
                     fs::last_write_time(file_->path(), gone).time_since_epoch().count());
}

int64_t ByteSource::read(int64_t offset, char* bytes, int64_t count) const {
  if (is_pipe()) return read_pipe(offset, bytes, count, count);
  count = std::min(count, size_ - offset);
  if (count <= 0) return 0;
  if (file_) {
    file_->read_at(first_ + offset, bytes, count);
  } else {
    memory_.copy(bytes, count, offset);
  }
  return count;
}

std::string ByteSource::read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(read(offset, bytes.data(), count));
  return bytes;
}

int64_t ByteSource::read_some(int64_t offset, char* bytes, int64_t count) const {
  return is_pipe() ? read_pipe(offset, bytes, count, 1) : read(offset, bytes, count);
}

int64_t ByteSource::read_pipe(int64_t offset, char* bytes, int64_t count, int64_t least) const {
  constexpr int64_t kKept = 1 << 20;
  if (offset < first_) fail("{} cannot be read from a pipe; give it as a file", name_);
  while (first_ + std::ssize(recent_) < offset + least) {
    if (const int64_t old = std::min(std::ssize(recent_) - kKept, offset - first_); old > kKept) {
      recent_.erase(0, old);
      first_ += old;
    }
    std::array<char, 1 << 16> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t got = ::read(pipe_, block.data(), block.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail("cannot read {}: {}", name_, std::generic_category().message(errno));
    if (got > 0) recent_.append(block.data(), got);
  }
  return static_cast<int64_t>(recent_.copy(bytes, count, std::min(offset - first_, std::ssize(recent_))));
}

int64_t ByteCursor::seek(int64_t offset, int whence) noexcept {
  const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? offset_ : size();
  if (offset < -origin || offset > 2 * kEndless - origin) return -1;
  return offset_ = origin + offset;
}

int64_t ByteCursor::read(void* bytes, int64_t count, bool waits_for_all) noexcept try {
  auto* to = static_cast<char*>(bytes);
  const int64_t got =
      waits_for_all ? bytes_->read(first_ + offset_, to, count) : bytes_->read_some(first_ + offset_, to, count);
  offset_ += got;
  return got;
} catch (...) {
  failure_ = std::current_exception();
  return 0;
}

void ByteCursor::check() const {
  if (failure_) std::rethrow_exception(failure_);
}

uint64_t integer_at(std::string_view bytes, size_t offset, size_t width, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) {
    const size_t at = offset + (big_endian ? i : width - 1 - i);
    value = value << 8 | (at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0);
  }
  return value;
}

}  // namespace ds::data
