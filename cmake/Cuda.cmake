# Finds the CUDA toolkit and cuDNN's headers, and sets DS_WITH_CUDA. Without them the CPU engine builds alone.

option(DS_CUDA "Build the CUDA back end if a toolkit is found" ON)
option(DS_CUDA_ALL_ARCHITECTURES "Compile machine code for every supported GPU, as a release should" OFF)

set(DS_WITH_CUDA OFF)
set(DS_WITH_NCCL OFF)
if(NOT DS_CUDA)
  return()
endif()

find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit (12.0 or later) was found: building for the CPU only")
  return()
endif()
find_path(DS_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_ROOT PATH_SUFFIXES include)
if(NOT DS_CUDNN_INCLUDE_DIR)
  message(WARNING "CUDA was found but cudnn.h was not: building for the CPU only. Install cuDNN 9, or set CUDNN_ROOT.")
  return()
endif()

# The sources are compiled twice: for Turing, and for Ampere, which adds the instructions of our fast kernels. Ampere's
# machine code also runs on sm_86 and sm_89. That of later chips is made from its PTX, here or by the driver.
if(DS_CUDA_ALL_ARCHITECTURES OR (NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS}))
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80)
  set(later_chips 90)
  if(DS_CUDA_ALL_ARCHITECTURES)
    list(APPEND later_chips 100)
  endif()
  foreach(chip ${later_chips})
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--generate-code=arch=compute_80$<COMMA>code=sm_${chip}>")
  endforeach()
elseif(CMAKE_CUDA_ARCHITECTURES STREQUAL "75")
  message(WARNING "Code for Turing alone has no attention on tensor cores. -U CMAKE_CUDA_ARCHITECTURES adds it.")
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # ds_cuda names it, so that the simulator can take its place
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this only from 3.25.2
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")
set(DS_WITH_CUDA ON)

list(JOIN DS_WARNINGS "," host_warnings)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=${host_warnings}>")
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills>)
if(DS_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xptxas=--warning-as-error>")
endif()

# What the back end's sources need in order to compile, with nvcc or for the simulator. It links nothing of NVIDIA's.
add_library(ds_cuda_headers INTERFACE)
target_include_directories(ds_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS} ${DS_CUDNN_INCLUDE_DIR})
target_compile_definitions(ds_cuda_headers INTERFACE DS_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(ds_cuda_headers INTERFACE ${CMAKE_DL_LIBS})

find_path(DS_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_ROOT PATH_SUFFIXES include)
if(DS_NCCL_INCLUDE_DIR)
  set(DS_WITH_NCCL ON)
  target_include_directories(ds_cuda_headers SYSTEM INTERFACE ${DS_NCCL_INCLUDE_DIR})
else()
  message(WARNING "nccl.h was not found: a run will be limited to one GPU. Install NCCL 2, or set NCCL_ROOT.")
endif()

# Several architectures' machine code would otherwise be most of each program.
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
