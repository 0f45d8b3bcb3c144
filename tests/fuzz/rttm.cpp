// The bytes as RTTM, or else as UEM.
#include "data/diarization/rttm.h"

#include "tests/fuzz/memory_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (ds::data::looks_like_rttm(bytes)) {
      ds::data::parse_rttm("input", bytes, [](const std::string& /*warning*/) {});
    } else {
      ds::data::read_uem(ds::test::MemoryFile(data, size).path());
    }
  } catch (const ds::Error&) {
    return 0;
  }
  return 0;
}
