#include "data/text/language_labels.h"

#include <fmt/format.h>
#include <unicode/locid.h>

#include <algorithm>
#include <set>

#include "common/strings.h"
#include "data/text/byte_pairs.h"
#include "data/text/labels.h"

namespace ds::data {
namespace {

std::string_view inside_bars(std::string_view symbol) {
  return is_control_symbol(symbol) && symbol.size() >= 4 ? symbol.substr(2, symbol.size() - 4) : symbol;
}

}  // namespace

// They stand between the start symbol and <|translate|>.
LanguageLabels::LanguageLabels(const LabelSpec& spec) {
  if (spec.units != Units::bytes || spec.roles.start < 0) return;
  const auto end = std::find(spec.symbols.begin() + spec.roles.start, spec.symbols.end(), "<|translate|>");
  for (int id = spec.roles.start + 1; end != spec.symbols.end() && id < end - spec.symbols.begin(); ++id) {
    const std::string& code = codes_[id] = inside_bars(spec.symbols[id]);
    ids_[code] = id;
    const icu::Locale locale(code.c_str());
    icu::UnicodeString name;
    std::string text;
    ids_.try_emplace(locale.getDisplayLanguage(icu::Locale::getEnglish(), name).foldCase().toUTF8String(text), id);
    if (*locale.getISO3Language() != '\0') ids_.try_emplace(locale.getISO3Language(), id);
  }
}

std::optional<int> LanguageLabels::find(std::string_view language) const {
  const std::string name = ascii_lower(inside_bars(trim(language)));
  auto found = ids_.find(name);
  if (found == ids_.end()) found = ids_.find(name.substr(0, name.find_first_of("-_")));
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::string LanguageLabels::codes() const {
  std::set<std::string_view> sorted;
  for (const auto& [id, code] : codes_) sorted.insert(code);
  return fmt::format("{}", fmt::join(sorted, " "));
}

}  // namespace ds::data
