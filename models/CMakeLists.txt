ds_library(ds_models SOURCES *.cpp */*.cpp PUBLIC ds_engine)
