# The CUDA simulator (docs/contributing.md). Nothing here is installed.

find_package(boost_context QUIET CONFIG)
find_library(DS_CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ${DS_CUDNN_INCLUDE_DIR}/../lib)
if(NOT (boost_context_FOUND AND DS_CUDNN_LIBRARY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  message(STATUS "The CUDA simulator needs g++, Boost.Context and cuDNN's library: leaving it out")
  return()
endif()

# The runtime and the stand-ins: optimised, never instrumented, and shared by the three builds below.
file(GLOB simulator_sources CONFIGURE_DEPENDS machine/*.cpp instructions/*.cpp libraries/*.cpp)
file(GLOB self_test_sources CONFIGURE_DEPENDS planted/*.cpp)
if(NOT DS_WITH_NCCL)
  list(FILTER simulator_sources EXCLUDE REGEX "/nccl[^/]*$")
  list(FILTER self_test_sources EXCLUDE REGEX "/nccl[^/]*$")
endif()
add_library(ds_simulator SHARED ${simulator_sources})
target_link_libraries(ds_simulator PUBLIC ds_cuda_headers fmt::fmt Threads::Threads ${DS_CUDNN_LIBRARY}
                      PRIVATE Boost::context Eigen3::Eigen)
target_link_options(ds_simulator PRIVATE LINKER:-Bsymbolic-functions)

# Matrix products are most of a simulated training step, and the simulator runs where it is built.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
                      DS_HOST_HAS_AVX2)
if(DS_HOST_HAS_AVX2)
  set_source_files_properties(libraries/matrix.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
endif()

get_property(back_end_sources GLOBAL PROPERTY DS_CUDA_SOURCES)
list(FILTER back_end_sources EXCLUDE REGEX "/((nccl_)?table_loader|nvidia_library)\\.cpp$")
set(kernel_sources ${back_end_sources})
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
list(FILTER back_end_sources EXCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernel_sources} planted/kernels.cu PROPERTIES LANGUAGE CXX)

add_library(ds_sim_host_objects OBJECT ${back_end_sources})
target_link_libraries(ds_sim_host_objects PRIVATE ds_kernels ds_cuda_headers)
set_target_properties(ds_sim_host_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The three builds. The checker takes ThreadSanitizer's instrumentation but not its runtime.
set(compile_checked -O1 -g1 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0)
set(link_asan -fsanitize=address,undefined)
set(compile_asan -O1 -g1 ${link_asan} -fno-sanitize=vptr -fno-sanitize-recover=all)

# ds_simulated_kernels(name build source...): a shared library of .cu files compiled as C++. Its thread-local storage
# is the kernels' shared memory, so it must hold nothing else. What it needs of ds_kernels comes from the program.
function(ds_simulated_kernels name build)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} BEFORE PRIVATE shim)
  target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:ds_kernels,INTERFACE_COMPILE_DEFINITIONS>)
  target_compile_options(${name} PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/shim/cuda_language.h -fno-strict-aliasing
                         -ftls-model=initial-exec -Wno-unknown-pragmas ${compile_${build}})
  target_link_libraries(${name} PUBLIC ds_simulator)
  target_link_options(${name} PUBLIC ${link_${build}} PRIVATE LINKER:-Bsymbolic-functions INTERFACE LINKER:--no-as-needed)
  if(NOT build STREQUAL "plain")
    set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # clang-tidy need see each file only once
  endif()
endfunction()

# ds_simulator_test(name program filter [variable=value...])
function(ds_simulator_test name program filter)
  add_test(NAME simulator.${name} COMMAND ${program} --gtest_filter=${filter} --gtest_brief=1)
  set_tests_properties(simulator.${name} PROPERTIES LABELS "cuda;simulator" ENVIRONMENT "${ARGN}"
                       FAIL_REGULAR_EXPRESSION "PASSED  \\] 0 tests" COST 60)  # the slowest, so they start first
endfunction()

add_library(ds_sim_self_tests OBJECT ${self_test_sources})
target_link_libraries(ds_sim_self_tests PUBLIC ds_simulator ds_test_support GTest::gtest_main)

set(suffix_checked _checked)
set(suffix_asan _asan)
foreach(build plain checked asan)
  set(suffix ${suffix_${build}})

  # Link this in place of ds_cuda.
  ds_simulated_kernels(ds_cuda_sim${suffix} ${build} ${kernel_sources} $<TARGET_OBJECTS:ds_sim_host_objects>)
  target_link_libraries(ds_cuda_sim${suffix} INTERFACE ds_kernels)

  ds_simulated_kernels(ds_planted${suffix} ${build} planted/kernels.cu)
  add_executable(sim${suffix}_self_tests)
  target_link_libraries(sim${suffix}_self_tests PRIVATE ds_sim_self_tests ds_planted${suffix})
  ds_simulator_test(${build}.planted_bugs sim${suffix}_self_tests "*")

  add_executable(sim${suffix}_tests)
  target_link_libraries(sim${suffix}_tests PRIVATE ds_device_tests ds_cuda_back_end_tests ds_cuda_sim${suffix}
                        GTest::gtest_main)
  set_target_properties(sim${suffix}_tests sim${suffix}_self_tests
                        PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

target_sources(sim_tests PRIVATE engine/attention_choice_test.cpp engine/decoding_test.cpp engine/gpu_speed_test.cpp
               engine/kernel_choice_test.cpp engine/library_test.cpp engine/steady_step_test.cpp)
target_link_libraries(sim_tests PRIVATE ds_capi_objects ds_program_support)
ds_simulator_test(decoding sim_tests "DecodingTraffic.*")
ds_simulator_test(kernel_choice sim_tests "KernelChoices.*:-*Large*")
ds_simulator_test(library sim_tests "EmbeddedLibrary.*")
ds_simulator_test(steady_step sim_tests "SteadyStep.*" DS_SIM_STREAMS=awaited-only)
if(DS_WITH_NCCL)
  target_sources(sim_tests PRIVATE engine/nccl_step_test.cpp)
  ds_simulator_test(ranks_of_one_process sim_tests "RanksOfOneProcess.*")
endif()

target_sources(sim_checked_tests PRIVATE engine/dry_run_test.cpp)
ds_simulator_test(dry_run sim_checked_tests "DryRun.*")

# The simulator must pass the tests that a GPU is given of the same contracts.
set(contracts ${PROJECT_SOURCE_DIR}/tests/kernels/cuda/hardware)
set_source_files_properties(${contracts}/fragments_test.cu PROPERTIES LANGUAGE CXX)
ds_simulated_kernels(ds_sim_fragment_tests plain ${contracts}/fragments_test.cu)
target_sources(sim_tests PRIVATE ${contracts}/narrow_products_test.cpp)
target_link_libraries(sim_tests PRIVATE ds_sim_fragment_tests)
ds_simulator_test(contracts sim_tests "*Contract.*" DSENGINE_REQUIRE_GPU=1)

# dsengine-train on simulated GPUs, for the program tests.
add_executable(sim_train)
target_link_libraries(sim_train PRIVATE ds_train_program ds_cuda_sim)
set_target_properties(sim_train PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# A skip for want of a device would hide a broken simulator.
set(required DSENGINE_REQUIRE_GPU=1)
foreach(policy awaited-only others-first)
  ds_simulator_test(plain.${policy} sim_tests "*/cuda:Cuda*:-*Large*" ${required} DS_SIM_STREAMS=${policy})
endforeach()

# Instrumented kernels are several times slower, and whole models add few paths to those of the op tests.
set(quick "*/cuda:Cuda*:-*Large*:*DeepSpeech2*:*Network*:*.P7*Trains*")
ds_simulator_test(checked.ops sim_checked_tests ${quick} ${required} DS_SIM_SEED=1)
ds_simulator_test(asan.ops sim_asan_tests ${quick} ${required} DS_SIM_SEED=2)
