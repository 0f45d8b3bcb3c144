// Rules for CUDA sources that neither nvcc nor the simulator enforces.
#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace ds::test::source_rules_test {
namespace {

namespace fs = std::filesystem;

// nvcc may drop a store through a __restrict__ pointer that another thread reads after a barrier. Host compilers keep
// it, so the simulator would pass.
std::vector<std::string> writable_restrict_pointers(const std::string& source) {
  std::vector<std::string> found;
  for (size_t at = source.find("__restrict"); at != std::string::npos; at = source.find("__restrict", at + 1)) {
    const size_t start = source.find_first_not_of(" \n", source.find_last_of("(,;{", at) + 1);
    const std::string type = source.substr(start, at - start);
    if (!type.starts_with("const ") || type.find('*') != type.rfind('*')) found.push_back(type);
  }
  return found;
}

TEST(CudaSources, TheRestrictRuleTellsInputsFromOutputs) {
  EXPECT_THAT(writable_restrict_pointers("void f(const float* __restrict__ x,\n  float* __restrict__ y, float* const "
                                         "__restrict__ z, const float** __restrict__ p);"),
              testing::ElementsAre("float* ", "float* const ", "const float** "));
}

TEST(CudaSources, RestrictIsOnlyOnPointersToConst) {
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(DS_KERNELS_DIR)) {
    if (entry.path().extension() != ".cu" && entry.path().extension() != ".cuh") continue;
    ++files;
    EXPECT_THAT(writable_restrict_pointers(read_file(entry.path())), testing::IsEmpty()) << entry.path();
  }
  EXPECT_GT(files, 10);
}

}  // namespace
}  // namespace ds::test::source_rules_test
