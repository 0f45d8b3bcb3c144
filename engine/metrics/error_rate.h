// Word and character error rates: minimum edit distances, summed over a corpus before they are divided.
#pragma once

#include <cstdint>
#include <string_view>

namespace ds {

struct EditCounts {
  int64_t substitutions = 0;
  int64_t deletions = 0;
  int64_t insertions = 0;
  int64_t reference_length = 0;

  int64_t errors() const { return substitutions + deletions + insertions; }
  // An empty reference counts as one unit long here, so that the rate is always finite.
  double percent() const;

  EditCounts& operator+=(const EditCounts& other);
  bool operator==(const EditCounts&) const = default;
};

struct ErrorCounts {
  EditCounts words;
  EditCounts characters;              // code points, without spaces
  EditCounts characters_with_spaces;  // with one space between words

  ErrorCounts& operator+=(const ErrorCounts& other);
  bool operator==(const ErrorCounts&) const = default;
};

// Both texts are UTF-8 in one normal form; ASCII white space separates words. Of the alignments with the fewest errors,
// the one with the most matches is counted. Memory is linear in the length of the texts.
ErrorCounts count_errors(std::string_view reference, std::string_view hypothesis);

}  // namespace ds
