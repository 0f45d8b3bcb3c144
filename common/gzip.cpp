#include "common/gzip.h"

#include <zlib.h>

#include <memory>

#include "common/error.h"

namespace ds {

std::string gzip_member(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16, kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    fail<OutOfMemory>("there is no memory to compress with");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, &deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END || stream.total_in != bytes.size())
    fail("cannot compress {} bytes at once", bytes.size());
  packed.resize(stream.total_out);
  return packed;
}

size_t compressed_size(std::string_view bytes) {
  constexpr size_t kLongerWrapping = 12;  // of gzip than of zlib
  return gzip_member(bytes).size() - kLongerWrapping;
}

}  // namespace ds
