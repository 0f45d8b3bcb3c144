#pragma once

#include <filesystem>

#include "models/import/foreign_model.h"

namespace ds {

// Throws, naming the file and what is damaged or not supported.
ForeignModel import_nemo(const std::filesystem::path& path);

}  // namespace ds
