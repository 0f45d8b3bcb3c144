#pragma once

#include <string>
#include <string_view>

#include "data/text/normalizer.h"
#include "data/text/unicode.h"

namespace ds {
class OptionList;
}

namespace ds::data {

enum class TextCase {
  keep,
  lower,
  upper,
  fold,  // lower case that also drops what upper case cannot tell apart: ß becomes ss, and ς becomes σ
};

// The form that a model's transcripts take, in training and in scoring. docs/reference/data.md gives the rules.
struct TextRules {
  UnicodeForm form = UnicodeForm::nfc;
  TextCase letter_case = TextCase::keep;
  bool turkish_i = false;
  bool remove_punctuation = false;
  bool remove_hyphens = false;                   // only with the punctuation
  std::string number_language;                   // in which numbers become words; empty keeps their digits
  std::shared_ptr<const Normalizer> normalizer;  // no option, and only for scoring: it replaces all the others

  void describe(OptionList& list);
  // Throws UsageError if they cannot be followed.
  void validate() const;
  // With the defaults, this is normalize_text(). Applied to its own result, it changes nothing. Throws for bytes that
  // are not UTF-8.
  std::string apply(std::string_view text) const;
  // For people: "NFC, lower case, punctuation removed".
  std::string summary() const;

  bool operator==(const TextRules&) const = default;
};

}  // namespace ds::data
