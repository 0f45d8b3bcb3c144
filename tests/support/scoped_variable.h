#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace ds::test {

// Sets an environment variable, or removes it if `value` is null, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* earlier = std::getenv(name)) earlier_ = earlier;
    assign(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { assign(earlier_ ? earlier_->c_str() : nullptr); }

 private:
  void assign(const char* value) const { value != nullptr ? setenv(name_, value, /*replace=*/1) : unsetenv(name_); }

  const char* name_;
  std::optional<std::string> earlier_;
};

}  // namespace ds::test
