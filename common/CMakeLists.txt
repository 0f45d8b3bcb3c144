ds_library(ds_common SOURCES *.cpp PUBLIC fmt::fmt Threads::Threads PRIVATE PkgConfig::Icu ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(ds_common SYSTEM PRIVATE ${Archive_INCLUDE_DIRS})
