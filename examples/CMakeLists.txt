# A project of its own, over an installed dsengine: cmake -B build -DCMAKE_PREFIX_PATH=WHERE_IT_IS
cmake_minimum_required(VERSION 3.16)
project(dsengine_examples LANGUAGES C CXX)

find_package(dsengine 0.1 REQUIRED)

add_executable(transcribe_c transcribe.c)
target_link_libraries(transcribe_c PRIVATE dsengine::dsengine)

add_executable(transcribe_cpp transcribe.cpp)
target_compile_features(transcribe_cpp PRIVATE cxx_std_17)
target_link_libraries(transcribe_cpp PRIVATE dsengine::dsengine)
