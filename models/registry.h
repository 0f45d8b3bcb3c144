#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model/network.h"

namespace ds {

struct Family;

const std::vector<Family>& all_families();
// The values of --arch. The first is the default.
std::vector<std::string> architecture_names();

// These throw UsageError for an unknown name.
const Family& family_named(const std::string& name);
// With its default options.
std::unique_ptr<Architecture> make_architecture(const std::string& name);

}  // namespace ds
