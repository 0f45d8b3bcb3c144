// The first line is what follows an archive's path in an scp file, such as ":3[0:1]". The rest is the archive.
#include "common/error.h"
#include "data/kaldi/archive.h"
#include "tests/fuzz/memory_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const size_t end = bytes.find('\n');
  if (end == std::string_view::npos) return 0;
  const ds::test::MemoryFile file(data + end + 1, size - end - 1);
  try {
    ds::data::MatrixPlace place = ds::data::MatrixPlace::parse("ark" + std::string(bytes.substr(0, end)));
    place.path = file.path();
    ds::data::read_matrix<float>(place);
  } catch (const ds::Error&) {
    return 0;
  }
  return 0;
}
