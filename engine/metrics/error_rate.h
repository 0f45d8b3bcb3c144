// Word and character error rates: minimum edit distances, summed over a corpus before they are divided.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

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

enum class ErrorUnit { word, character };
enum class Edit { match, substitution, deletion, insertion };

// Parts of the two texts. One is empty where the other has no partner.
struct AlignedPair {
  std::string_view reference, hypothesis;

  Edit edit() const {
    if (reference.empty()) return Edit::insertion;
    if (hypothesis.empty()) return Edit::deletion;
    return reference == hypothesis ? Edit::match : Edit::substitution;
  }
};

// An alignment with the counts of count_errors(): of words, or of characters without spaces. Memory is linear here too.
std::vector<AlignedPair> align_texts(std::string_view reference, std::string_view hypothesis, ErrorUnit unit);

}  // namespace ds
