# Tests of the CUDA back end's own pieces. They link no back end, so that the simulator can run the same objects.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ds_cuda_back_end_tests OBJECT ${sources})
target_link_libraries(ds_cuda_back_end_tests PUBLIC ds_kernels ds_cuda_headers ds_test_support)

# Those, and what only real hardware can tell. All skip without a GPU.
file(GLOB sources CONFIGURE_DEPENDS hardware/*.cpp hardware/*.cu)
add_executable(cuda_contract_tests ${sources})
target_link_libraries(cuda_contract_tests PRIVATE ds_cuda_back_end_tests ds_cuda GTest::gtest_main)
set_target_properties(cuda_contract_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
gtest_discover_tests(cuda_contract_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS cuda)

ds_tests(cuda_host_tests SOURCES host/*.cpp LIBRARIES ds_cuda ds_cuda_headers)
target_compile_definitions(cuda_host_tests PRIVATE DS_KERNELS_DIR="${PROJECT_SOURCE_DIR}/kernels")
