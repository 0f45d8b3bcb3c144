#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ds::data {

// One of ICU's regular expressions, for texts in UTF-8. Threads may share it.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  bool is_in(std::string_view text) const { return first_in(text).has_value(); }
  // What a group of the first match holds. Group 0 is the whole match.
  std::optional<std::string> first_in(std::string_view text, int group = 0) const;
  std::string replaced(std::string_view text, std::string_view replacement = "") const;

 private:
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ds::data
