#include "engine/lm/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "common/error.h"

namespace ds::lm {

GzipReader::GzipReader(const std::filesystem::path& path)
    : name_(path.string()), file_(gzopen(path.c_str(), "rbe"), &gzclose) {
  if (!file_) fail("cannot open {}: {}", name_, std::generic_category().message(errno));
  gzbuffer(file_.get(), 1 << 16);
}

size_t GzipReader::read(std::span<char> buffer) {
  const size_t count = gzfread(buffer.data(), 1, buffer.size(), file_.get());
  const int cause = errno;
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail("cannot read {}: {}", name_, std::generic_category().message(cause));
  if (status != Z_OK) fail("cannot unpack {}: it is {}", name_, status == Z_BUF_ERROR ? "cut short" : "damaged");
  return count;
}

std::string gzip_member(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16, kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    fail<OutOfMemory>("there is no memory to compress with");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, &deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END || stream.total_in != bytes.size())
    fail("cannot compress {} bytes at once", bytes.size());
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace ds::lm
