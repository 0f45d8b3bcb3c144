#pragma once

#include <filesystem>

namespace ds {

// Throws if the path is no model, and another was likely meant.
void suggest_near_model(const std::filesystem::path& path);

}  // namespace ds
