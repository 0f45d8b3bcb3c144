#pragma once

#include <string>
#include <tuple>

#include "common/error.h"

namespace ds::data {

// Something that many rows may have in common, and that is worth one warning.
class Notice {
 public:
  template <class Describe>
  void count(const Describe& example) {
    if (rows_++ == 0) example_ = example();
  }
  void add(const Notice& later) {
    if (rows_ == 0) example_ = later.example_;
    rows_ += later.rows_;
  }
  // "" if no row has it.
  std::string text(std::string_view what) const {
    return rows_ == 0 ? "" : fmt::format("{}: {} {}, such as {}", what, rows_, rows_ == 1 ? "row" : "rows", example_);
  }

  static auto fields(auto& self) { return std::tie(self.rows_, self.example_); }

 private:
  int64_t rows_ = 0;
  std::string example_;
};

}  // namespace ds::data
