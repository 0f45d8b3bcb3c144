// libarchive, which is loaded on first use.
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "common/shared_library.h"

namespace ds {

inline const SharedLibrary& libarchive() {
  static const SharedLibrary library("an archive needs libarchive, which",
                                     {"libarchive.so.13", "libdsengine_archive.so"},
                                     "Install it (Debian: libarchive13)");
  return library;
}

}  // namespace ds

// The function archive_NAME.
#define DS_ARCHIVE(name)                                                                                  \
  [] {                                                                                                    \
    static const auto kFunction = ds::libarchive().function<decltype(&archive_##name)>("archive_" #name); \
    return kFunction;                                                                                     \
  }()
