ds_library(ds_common SOURCES *.cpp PUBLIC fmt::fmt Threads::Threads)
