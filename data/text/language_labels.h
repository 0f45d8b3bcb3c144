#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ds::data {

struct LabelSpec;

// The labels that name a language, as Whisper's <|de|> does. Most models have none.
class LanguageLabels {
 public:
  LanguageLabels() = default;
  explicit LanguageLabels(const LabelSpec& spec);

  bool empty() const { return ids_.empty(); }
  // For a code such as de, de-AT or deu, an English name, or the label itself; in any case.
  std::optional<int> find(std::string_view language) const;
  // In alphabetical order, with spaces between them.
  std::string codes() const;
  const std::string& code_of(int id) const { return codes_.at(id); }

 private:
  std::map<std::string, int, std::less<>> ids_;
  std::map<int, std::string> codes_;
};

}  // namespace ds::data
