ds_library(ds_common SOURCES *.cpp PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
