// Finding NVIDIA's libraries, which needs no GPU.
#include <dlfcn.h>

#include <cstdlib>

#include "kernels/base/back_ends.h"
#include "kernels/base/cuda/nvidia_library.h"
#include "kernels/base/cuda/tables.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::loading_test {
namespace {

using kernels::cuda::nvidia_library;

TEST(CudaLibraries, EveryFunctionOfBothTablesIsFound) {
  EXPECT_EQ(kernels::cuda::cudnn().cudnnGetVersion() / 10000, CUDNN_MAJOR);
  EXPECT_STREQ(kernels::cuda::cublas().cublasGetStatusString(CUBLAS_STATUS_SUCCESS), "success");
}

TEST(CudaLibraries, AMissingLibraryIsNamedWithAdvice) {
  EXPECT_THAT(error_of([] { nvidia_library("cuNothing", "libcunothing.so", 3); }),
              Mentions("cuNothing 3", "libcunothing.so.3", "LD_LIBRARY_PATH"));
}

TEST(CudaLibraries, AMissingFunctionIsNamed) {
  const SharedLibrary library = nvidia_library("cuDNN", "libcudnn.so", CUDNN_MAJOR);
  void (*function)() = nullptr;
  EXPECT_THAT(error_of([&] { library.bind(function, "cudnnDoNothing"); }), Mentions("libcudnn.so", "cudnnDoNothing"));
}

TEST(CudaLibraries, OnePipFolderLeadsToTheOthers) {
  const TempDir site;
  std::filesystem::create_directories(site / "nvidia/stand_in/lib");
  Dl_info any_library{};
  ASSERT_NE(dladdr(reinterpret_cast<void*>(&dlopen), &any_library), 0);
  std::filesystem::create_symlink(any_library.dli_fname, site / "nvidia/stand_in/lib/libstand_in.so.1");
  const auto open = [] { nvidia_library("a stand-in", "libstand_in.so", 1); };
  EXPECT_THAT(error_of(open), Mentions("could not be loaded"));

  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  const std::string earlier = search_path != nullptr ? search_path : "";
  setenv("LD_LIBRARY_PATH", (site / "nvidia/cu13/lib").c_str(), 1);
  EXPECT_NO_THROW(open());
  setenv("LD_LIBRARY_PATH", earlier.c_str(), 1);
}

TEST(CudaLibraries, TheSurveyGivesAReasonExactlyWhenThereIsNoGpu) {
  const kernels::GpuSurvey gpus = kernels::survey_cuda_devices();
  EXPECT_EQ(gpus.count == 0, !gpus.why_none.empty()) << gpus.why_none;
}

}  // namespace
}  // namespace ds::test::loading_test
