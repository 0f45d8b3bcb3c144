#include "engine/io/safetensors.h"
#include "common/error.h"
#include "engine/io/stored_tensors.h"
#include "tests/fuzz/memory_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const ds::test::MemoryFile input(data, size);
    for (const auto& [name, tensor] : ds::safetensors_tensors(ds::SafetensorsFile(input.path()))) {
      if (std::ssize(tensor.fetch().floats()) != ds::element_count(tensor.shape)) std::abort();
    }
  } catch (const ds::Error&) {
  }
  return 0;
}
