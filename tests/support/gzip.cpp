#include "tests/support/gzip.h"

#include <zlib.h>

#include "tests/support/files.h"

namespace ds::test {

std::string gzipped(std::string_view bytes) {
  const TempDir folder;
  gzFile file = gzopen((folder / "packed").c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  return read_file(folder / "packed");
}

}  // namespace ds::test
