#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "common/file.h"

namespace ds {

// A file with a JSON object on each line, in the order of their "step" fields.
class StepLines {
 public:
  using Line = nlohmann::ordered_json;
  using Reader = std::function<void(const Line&)>;

  // Cuts the file off after its last sound line of `last_step` or earlier. `reader` sees the sound lines that are kept,
  // and then each line that is appended.
  StepLines(const std::filesystem::path& path, int64_t last_step, Reader reader);

  // JSON has no NaN or infinity; they are written as null.
  void append(const Line& line);
  void sync() { file_.sync(); }

 private:
  File file_;
  Reader reader_;
};

}  // namespace ds
