// A bare pickle, or either of PyTorch's containers.
#include "common/error.h"
#include "models/import/pytorch/torch_file.h"
#include "tests/fuzz/memory_file.h"

namespace {

void read_values(const ds::TorchFile& file, const ds::Pickled& dict) {
  for (const auto& [name, tensor] : file.tensors(dict)) {
    if (std::ssize(tensor.fetch().floats()) != ds::element_count(tensor.shape)) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const ds::Pickle pickle(std::string_view(reinterpret_cast<const char*>(data), size));
    for (const auto& [key, value] : pickle.root().entries()) value[key.text()].setting();
  } catch (const ds::Error&) {
  }
  try {
    const ds::test::MemoryFile input(data, size);
    const ds::TorchFile file(input.path());
    read_values(file, file.root());
    read_values(file, file.root()["state_dict"]);
  } catch (const ds::Error&) {
  }
  return 0;
}
