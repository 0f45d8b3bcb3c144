#pragma once

#include <filesystem>

#include "models/import/foreign_model.h"

namespace ds {

// A file of one of the systems that dsengine replaces, which is recognised by the names of its tensors.
ForeignModel import_peer(const std::filesystem::path& path, const Settings& given);

}  // namespace ds
