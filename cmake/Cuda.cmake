# Finds the CUDA toolkit and sets DS_WITH_CUDA.
set(DS_WITH_CUDA OFF)
