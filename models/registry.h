#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/nn/network.h"

namespace ds {

// The values of --arch. The first is the default.
std::vector<std::string> architecture_names();

// With its default options. Throws UsageError for an unknown name.
std::unique_ptr<Architecture> make_architecture(const std::string& name);

}  // namespace ds
