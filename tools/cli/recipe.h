#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds::cli {

// A YAML file of `option-name: value` lines. A section `simulate:` sets --simulate, and its keys are the
// --simulate-* options. Its errors are UsageErrors that name the file and the line.
class Recipe {
 public:
  static Recipe read(const std::string& path);

  std::optional<std::string> peek(const std::string& name) const;
  void apply(OptionList& options) const;

 private:
  struct Entry {
    std::string name;
    std::vector<std::string> values;
    int line = 0;
  };

  std::string path_;
  std::vector<Entry> entries_;
};

}  // namespace ds::cli
