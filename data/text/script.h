#pragma once

#include <string>
#include <string_view>

namespace ds::data {

// A writing system. Digits, punctuation and marks belong to none.
class Script {
 public:
  // Takes Unicode's name or code, such as Cyrillic or Cyrl. Throws UsageError for any other.
  explicit Script(const std::string& name);

  bool has_own_letters(std::string_view text) const;
  bool has_other_letters(std::string_view text) const;

 private:
  int code_;
};

}  // namespace ds::data
