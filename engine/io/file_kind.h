// What a file that should hold a model is, judged by its first bytes.
#pragma once

#include <string>

#include "common/file.h"

namespace ds {

enum class FileKind { safetensors, zip, legacy_pytorch, other };

FileKind file_kind(const File& file);

// Whether it is a tar archive, or gzipped.
bool may_be_tar(const File& file);

// For the end of an error message: "it is a Git LFS pointer; fetch the real file with `git lfs pull`".
std::string describe_file(const File& file);

}  // namespace ds
