# The programs and the communicators' own tests, started by mpirun.
add_executable(mpi_tests mpi_test.cpp namespaces.cpp sharing_test.cpp)
target_link_libraries(mpi_tests PRIVATE ds_program_support GTest::gtest_main)
set_target_properties(mpi_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(mpi_tests dsengine-train dsengine-eval device_tests)
gtest_discover_tests(mpi_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "-*Simulated*")

if(DS_WITH_NCCL AND TARGET ds_cuda_sim)
  add_dependencies(mpi_tests sim_train sim_tests)
  gtest_discover_tests(mpi_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "*Simulated*" PROPERTIES LABELS cuda)
endif()
