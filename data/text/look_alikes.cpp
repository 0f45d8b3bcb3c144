#include "data/text/look_alikes.h"

#include <unicode/translit.h>

#include <map>
#include <memory>

#include "common/error.h"

namespace ds::data {
namespace {

class Romanizer {
 public:
  Romanizer() {
    UErrorCode status = U_ZERO_ERROR;
    rules_.reset(
        icu::Transliterator::createInstance("Any-Latin; Latin-ASCII; Lower; [^a-z\\ ] Remove", UTRANS_FORWARD, status));
    if (U_FAILURE(status) != 0) fail("ICU cannot transliterate: {}", u_errorName(status));
  }

  std::string operator()(const std::string& text) const {
    icu::UnicodeString letters = icu::UnicodeString::fromUTF8(text);
    rules_->transliterate(letters);
    std::string latin;
    return letters.toUTF8String(latin);
  }

 private:
  std::unique_ptr<icu::Transliterator> rules_;
};

// The longest first. It is empty unless they spell all of the text.
std::vector<int> spell_greedily(std::string_view text, const std::map<std::string, int, std::less<>>& ids) {
  std::vector<int> spelling;
  while (!text.empty()) {
    size_t length = text.size();
    while (length > 0 && !ids.contains(text.substr(0, length))) --length;
    if (length == 0) return {};
    spelling.push_back(ids.find(text.substr(0, length))->second);
    text.remove_prefix(length);
  }
  return spelling;
}

}  // namespace

std::vector<std::vector<int>> spell_in_labels(const Labels& wanted, const Labels& known) {
  std::map<std::string, int, std::less<>> ids;
  for (int id = 0; id < known.size(); ++id) ids.emplace(known.decode({&id, 1}), id);
  const Romanizer romanize;
  std::vector<std::vector<int>> spellings(wanted.size());
  for (int id = 0; id < wanted.size(); ++id) {
    const std::string text = wanted.decode({&id, 1});
    spellings[id] = spell_greedily(text, ids);
    if (spellings[id].empty()) spellings[id] = spell_greedily(romanize(text), ids);
  }
  return spellings;
}

}  // namespace ds::data
