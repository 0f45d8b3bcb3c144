#pragma once

#include <streambuf>
#include <string_view>

#include "common/text_file.h"

namespace ds::data {

constexpr int kMostJsonDepth = 32;

// Feeds a JSON parser a line at a time, or less, so that it knows which line the parser is in. A document may be one
// line of any length; the limit of a line applies to each of its entries instead.
class JsonSource final : public std::streambuf {
 public:
  explicit JsonSource(TextStream& text) : text_(text) { text.allow_long_lines(); }

  int64_t line() const { return line_; }
  void end_entry() { entry_bytes_ = 0; }
  // Throws if a container that starts inside `depth` others is too deep.
  void check_depth(int64_t depth) const;
  // With the parser's message.
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  int_type underflow() override;

  TextStream& text_;
  std::string_view block_;  // what is left of it
  int64_t line_ = 1;
  size_t entry_bytes_ = 0;
  bool at_line_end_ = false;
};

}  // namespace ds::data
