#include "common/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>
#include <utility>

#include "common/error.h"
#include "common/outputs.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

// Creates a file beside `path` under a name that no other has. What will replace a file is private until it has.
fs::path reserve_partial(const fs::path& path) {
  constexpr size_t kLongestName = 200;  // a file system takes 255 bytes
  const std::string name = path.filename();
  std::error_code absent;
  const mode_t mode = fs::exists(path, absent) ? 0600 : 0666;
  for (std::random_device random;;) {
    fs::path partial = path.parent_path() /
                       fmt::format("dsengine-{:08x}.{}.partial", random(), name.size() > kLongestName ? "" : name);
    const int descriptor = ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0)
      fail<SystemError>("cannot create {}: {}", path.string(), std::generic_category().message(errno));
    ::close(descriptor);
    return partial;
  }
}

// As far as it is allowed: only root can give a file away, and some file systems have no modes.
void copy_access(const fs::path& from, const fs::path& to) {
  struct stat old {};
  if (::stat(from.c_str(), &old) != 0) return;
  for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
    if (::chown(to.c_str(), owner, old.st_gid) == 0) break;
  }
  ::chmod(to.c_str(), old.st_mode & 0777);
}

}  // namespace

// /dev/stdout and its like are links, which lead to a regular file when the shell has redirected them.
bool is_device_or_pipe(const fs::path& path) {
  std::error_code missing;
  const fs::path folder = path.parent_path();
  return fs::is_other(path, missing) ||
         (fs::is_symlink(path, missing) && (folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd"));
}

File::File(fs::path path, int flags, std::string_view action)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to(action);
}

File File::open(const fs::path& path) {
  outputs::note_input(path);
  return {path, O_RDONLY, "open"};
}

File File::create(const fs::path& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC, "create"}; }

File File::append(const fs::path& path) { return {path, O_RDWR | O_CREAT | O_APPEND, "open"}; }

File::File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::fail_to(std::string_view action) const {
  fail<SystemError>("cannot {} {}: {}", action, path_.string(), std::generic_category().message(errno));
}

uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_to("examine");
  if (!S_ISREG(status.st_mode))
    fail("{} is {}", path_.string(), S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  return static_cast<uint64_t>(status.st_size);
}

void File::read_at(uint64_t offset, void* bytes, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        ::pread(descriptor_, static_cast<char*>(bytes) + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) fail("cannot read {}: it ends early", path_.string());
    if (got < 0 && errno != EINTR) fail_to("read");
    if (got > 0) done += static_cast<size_t>(got);
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = ::write(descriptor_, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) fail_to("write");
    if (put > 0) bytes.remove_prefix(static_cast<size_t>(put));
  }
}

void File::truncate(uint64_t size) {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("shorten");
}

void File::sync() {
  // Some file systems cannot sync a folder, and say so with EINVAL.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
}

File::Lock File::try_lock() {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::taken;
  return errno == EWOULDBLOCK ? Lock::held_by_another : Lock::unsupported;
}

void File::wait_for_lock() {
  while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

void File::share_lock() { ::flock(descriptor_, LOCK_SH | LOCK_NB); }

std::string read_small_file(const fs::path& path, size_t limit) {
  outputs::note_input(path);
  std::ifstream in(path, std::ios::binary);
  if (!in) fail("cannot open {}: {}", path.string(), std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 65536> block{};
  while (in.read(block.data(), block.size()) || in.gcount() > 0) {
    bytes.append(block.data(), static_cast<size_t>(in.gcount()));
    if (bytes.size() > limit) fail("{} is larger than the limit of {} bytes", path.string(), limit);
  }
  if (in.bad()) fail("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  return bytes;
}

AtomicFile::AtomicFile(fs::path path)
    : path_(outputs::link_target(std::move(path))), in_place_(is_device_or_pipe(path_)) {
  if (!in_place_) file_.emplace(File::create(reserve_partial(path_)));
}

AtomicFile::~AtomicFile() {
  if (file_ && !in_place_) ::unlink(file_->path().c_str());
}

// A pipe is opened late, because its reader would take the closing of a trial for the end.
File& AtomicFile::file() {
  if (file_) return *file_;
  std::error_code reported_on_opening;
  // The shell has emptied a file that it sent standard output to, unless it was asked to keep it.
  return file_.emplace(fs::is_regular_file(path_, reported_on_opening) ? File::append(path_) : File::create(path_));
}

void AtomicFile::commit() {
  file().sync();
  commit_unsynced();
  if (!in_place_) File::open(path_.has_parent_path() ? path_.parent_path() : ".").sync();
}

void AtomicFile::commit_unsynced() {
  const fs::path& written = file().path();
  if (in_place_) return;
  copy_access(path_, written);
  std::error_code error;
  fs::rename(written, path_, error);
  if (error) fail<SystemError>("cannot write {}: {}", path_.string(), error.message());
}

}  // namespace ds
