#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ds::data {

// Where a matrix is, as an scp line says it: path, path:offset, and then perhaps [r0:r1] or [r0:r1,c0:c1].
struct MatrixPlace {
  struct Range {
    int64_t first = 0, last = 0;  // both included
  };

  // Throws for a command, and for a range that is malformed.
  static MatrixPlace parse(std::string_view text);
  // What parse() reads back.
  std::string text() const;

  std::string path;
  std::optional<int64_t> offset;  // absent for a file that is one matrix with no key
  std::optional<Range> rows, columns;
};

}  // namespace ds::data
