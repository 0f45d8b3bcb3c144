#include "data/audio/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/error.h"

namespace ds::data {

// O_NONBLOCK keeps the call from waiting on a named pipe, and has no effect on a regular file.
ByteSource::ByteSource(const std::filesystem::path& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    const int cause = errno;
    if (cause == ENOENT) fail("{} does not exist", path.string());
    fail("cannot open {}: {}", path.string(), std::generic_category().message(cause));
  }
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail("{} is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

ByteSource::~ByteSource() { ::close(descriptor_); }

int64_t ByteSource::read(int64_t offset, char* bytes, int64_t count) const {
  int64_t done = 0;
  while (done < count) {
    const ssize_t got = ::pread(descriptor_, bytes + done, count - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) break;
    done += got;
  }
  return done;
}

std::string ByteSource::read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(read(offset, bytes.data(), count));
  return bytes;
}

}  // namespace ds::data
