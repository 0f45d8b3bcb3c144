# An op's folder holds its arguments (<op>.h) and each back end's code (cpu*.cpp, cuda*.cu).

ds_library(ds_kernels SOURCES base/*.cpp base/cpu/*.cpp */cpu*.cpp PUBLIC ds_common PRIVATE PkgConfig::Highway)
target_compile_definitions(ds_kernels PUBLIC DS_WITH_CUDA=$<BOOL:${DS_WITH_CUDA}>)

# Every program links ds_cuda; simulator tests link the simulator's build of the same sources instead.
add_library(ds_cuda INTERFACE)
