#include <unordered_map>

#include "common/strings.h"
#include "data/text/speller.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

class PhoneSpeller final : public Speller {
 public:
  // Vocabularies often have a letter and its diacritic apart, which a normalised text has as one character.
  explicit PhoneSpeller(std::span<const Unit> units) {
    for (const Unit& unit : units) ids_.emplace(normalize_text(unit.symbol), unit.id);
  }

  Spelling spell(std::string_view text) const override {
    Spelling spelling;
    for (const std::string_view phone : split(text, ' ')) {
      if (phone.empty()) continue;
      const auto found = ids_.find(normalize_text(phone));
      spelling.ids.push_back(found == ids_.end() ? -1 : found->second);
      if (found == ids_.end()) spelling.unknown += code_points(phone);
    }
    return spelling;
  }

  std::string text_of(const std::string& symbol) const override { return symbol.empty() ? "" : ' ' + symbol; }

 private:
  std::unordered_map<std::string, int> ids_;
};

}  // namespace

std::shared_ptr<const Speller> make_phone_speller(std::span<const Unit> units) {
  return std::make_shared<PhoneSpeller>(units);
}

}  // namespace ds::data
