#include "common/tar_writer.h"

#include "common/error.h"
#include "common/libarchive.h"

namespace ds {

TarWriter::TarWriter(const std::filesystem::path& path)
    : file_(path), archive_(DS_ARCHIVE(write_new)(), DS_ARCHIVE(write_free)) {
  const auto write = [](archive*, void* self, const void* bytes, size_t count) -> la_ssize_t {
    auto& writer = *static_cast<TarWriter*>(self);
    try {
      writer.file_.write({static_cast<const char*>(bytes), count});
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      writer.failure_ = std::current_exception();
      return -1;
    }
  };
  DS_ARCHIVE(write_set_format_ustar)(archive_.get());
  require(DS_ARCHIVE(write_open)(archive_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
}

void TarWriter::add(const std::string& name, std::string_view bytes) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(DS_ARCHIVE(entry_new)(), DS_ARCHIVE(entry_free));
  DS_ARCHIVE(entry_set_pathname)(entry.get(), name.c_str());
  DS_ARCHIVE(entry_set_mode)(entry.get(), AE_IFREG | 0644);
  DS_ARCHIVE(entry_set_size)(entry.get(), std::ssize(bytes));
  require(DS_ARCHIVE(write_header)(archive_.get(), entry.get()) == ARCHIVE_OK);
  require(DS_ARCHIVE(write_data)(archive_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
}

void TarWriter::commit() {
  require(DS_ARCHIVE(write_close)(archive_.get()) == ARCHIVE_OK);
  file_.commit();
}

void TarWriter::require(bool succeeded) const {
  if (failure_) std::rethrow_exception(failure_);
  if (succeeded) return;
  const char* reason = DS_ARCHIVE(error_string)(archive_.get());
  fail("cannot write a tar archive: {}", reason != nullptr ? reason : "no reason is given");
}

}  // namespace ds
