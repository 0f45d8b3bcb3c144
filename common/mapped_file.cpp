#include "common/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/error.h"

namespace ds {

MappedFile::MappedFile(File file) : file_(std::move(file)), mapped_version_(version()) {
  const auto size = static_cast<size_t>(mapped_version_.size);
  if (size == 0) return;
  const void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_.descriptor_, 0);
  if (data == MAP_FAILED) file_.fail_to("map");
  bytes_ = {static_cast<const std::byte*>(data), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

// Reading a page brings in its neighbours too, up to a huge page of them.
void MappedFile::release(std::span<const std::byte> part) const {
  constexpr size_t kNeighbourhood = size_t{2} << 20;
  if (part.empty()) return;
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t first = offset / kNeighbourhood * kNeighbourhood;
  const size_t end =
      std::min((offset + part.size() + kNeighbourhood - 1) / kNeighbourhood * kNeighbourhood, bytes_.size());
  ::madvise(const_cast<std::byte*>(bytes_.data()) + first, end - first, MADV_DONTNEED);  // a refusal only costs memory
}

void MappedFile::require_unchanged() const {
  if (version() == mapped_version_) return;
  fail("{} was written to while it was in use. Start again. To replace such a file, write another and rename it.",
       file_.path().string());
}

MappedFile::Version MappedFile::version() const {
  struct stat status {};
  if (::fstat(file_.descriptor_, &status) != 0) file_.fail_to("read");
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace ds
