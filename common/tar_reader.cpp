#include "common/tar_reader.h"

#include <cerrno>
#include <system_error>

#include "common/error.h"
#include "common/libarchive.h"
#include "common/outputs.h"

namespace ds {

TarReader::TarReader(const std::filesystem::path& path) : archive_(DS_ARCHIVE(read_new)(), DS_ARCHIVE(read_free)) {
  constexpr size_t kBlockBytes = 1 << 16;
  outputs::note_input(path);
  DS_ARCHIVE(read_support_filter_gzip)(archive_.get());
  DS_ARCHIVE(read_support_format_tar)(archive_.get());
  if (DS_ARCHIVE(read_open_filename)(archive_.get(), path.c_str(), kBlockBytes) != ARCHIVE_OK) fail_as_damaged();
}

void TarReader::fail_as_damaged() const {
  const char* reason = DS_ARCHIVE(error_string)(archive_.get());
  // Its own complaints have that code, or none.
  if (const int code = DS_ARCHIVE(errno)(archive_.get()); code != EILSEQ && code > 0 && reason != nullptr)
    fail<SystemError>("it cannot be read ({})", std::generic_category().message(code));
  fail("it is no tar archive, or is cut short or damaged ({:.200})", reason != nullptr ? reason : "no reason is given");
}

std::optional<TarReader::Member> TarReader::next() {
  for (archive_entry* entry = nullptr;;) {
    const int status = DS_ARCHIVE(read_next_header)(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail_as_damaged();
    const char* name = DS_ARCHIVE(entry_pathname)(entry);
    if (name == nullptr || DS_ARCHIVE(entry_filetype)(entry) != AE_IFREG) continue;
    Member member{name, static_cast<uint64_t>(DS_ARCHIVE(entry_size)(entry))};
    if (!is_gzipped() && DS_ARCHIVE(entry_sparse_count)(entry) == 0) member.offset = unpacked_bytes();
    return member;
  }
}

bool TarReader::is_gzipped() const { return DS_ARCHIVE(filter_count)(archive_.get()) > 1; }

uint64_t TarReader::unpacked_bytes() const { return DS_ARCHIVE(filter_bytes)(archive_.get(), 0); }

std::string TarReader::read(const Member& member) {
  std::string bytes(member.size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const la_ssize_t got = DS_ARCHIVE(read_data)(archive_.get(), bytes.data() + done, bytes.size() - done);
    if (got <= 0) fail_as_damaged();
    done += got;
  }
  return bytes;
}

}  // namespace ds
