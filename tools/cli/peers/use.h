#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/argument.h"

namespace ds::cli {

// What a command's peer flags come to, beside the options that they set.
struct Consequences {
  Settings defaults;
  std::vector<std::string> operands, notices;
  std::vector<std::string> typed;                  // the options that flags on the command line have set
  std::vector<std::function<void()>> adjustments;  // to be made once every option has its value
  std::vector<std::function<void()>> checks;       // and after those
};

// One use of a peer's flag, as its rule sees it.
class Use {
 public:
  // `command` is all arguments: those of the files, then those of the command line.
  Use(const Argument& argument, std::span<const Argument> command, OptionList& options, Consequences& consequences)
      : argument_(argument), command_(command), options_(options), consequences_(consequences) {}

  const std::vector<std::string>& values() const { return argument_.values; }
  std::string text() const { return argument_.text(); }
  // These throw UsageError for a value of another kind.
  bool is_on() const;
  int64_t count() const;
  double number() const;
  // The items of [0,1], "0,1" or 0 1.
  std::vector<std::string> items() const;
  // The last value of another flag, ours or the peer's.
  std::optional<std::string> other(std::string_view spelling) const;
  // That it stands in; empty on the command line.
  const std::string& file() const { return argument_.file; }

  // Where the command line also gives the option itself, that wins.
  void set(const std::string& option, const std::vector<std::string>& values);
  void set(const std::string& option, const std::string& value) { set(option, std::vector{value}); }
  void set_default(const std::string& option, const std::string& value) { consequences_.defaults[option] = value; }
  // Replaces the option's final value with a function of it.
  void adjust(const std::string& option, std::function<std::string(const std::string&)> change);
  // Refuses the flag unless the option's final value passes.
  void require(const std::string& option, std::function<bool(const std::string&)> passes, const std::string& reason);
  void add_operand(const std::string& word) { consequences_.operands.push_back(word); }

  // Each goes on from the flag's name: "has no effect: ...".
  void notice(const std::string& remark);
  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  std::string refusal(const std::string& reason) const;
  template <class Value>
  Value parsed() const;

  const Argument& argument_;
  std::span<const Argument> command_;
  OptionList& options_;
  Consequences& consequences_;
};

}  // namespace ds::cli
