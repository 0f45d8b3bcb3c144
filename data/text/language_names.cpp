#include "data/text/language_names.h"

#include <unicode/locid.h>

namespace ds::data {

std::string english_name_of_language(const std::string& code) {
  icu::UnicodeString name;
  std::string text;
  return icu::Locale(code.c_str()).getDisplayLanguage(icu::Locale::getEnglish(), name).foldCase().toUTF8String(text);
}

}  // namespace ds::data
