#include "models/registry.h"

#include <fmt/format.h>

#include "common/spelling.h"
#include "models/family.h"

namespace ds {

const std::vector<Family>& all_families() {
  static const std::vector<Family> all = {
#define DS_FAMILY(folder) families::folder(),
#include "models/families.inc"
#undef DS_FAMILY
  };
  return all;
}

std::vector<std::string> architecture_names() {
  std::vector<std::string> names;
  for (const Family& family : all_families()) names.push_back(family.make()->name());
  return names;
}

const Family& family_named(const std::string& name) {
  for (const Family& family : all_families()) {
    if (family.make()->name() == name) return family;
  }
  fail<UsageError>("--arch must be one of {}, not \"{}\"{}", fmt::join(architecture_names(), ", "), name,
                   did_you_mean(name, architecture_names()));
}

std::unique_ptr<Architecture> make_architecture(const std::string& name) { return family_named(name).make(); }

}  // namespace ds
