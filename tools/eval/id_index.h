#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ds::cli {

// Finds an id as another file spells it: exactly; else in another letter case, as sclite does; else as the name of the
// same audio file, since dsengine-transcribe calls "wav/take 1.wav" "take_1".
class IdIndex {
 public:
  explicit IdIndex(const std::vector<std::string>& ids);

  // Its first place among the ids. Nothing if no id fits, or if several fit equally well.
  std::optional<size_t> find(std::string_view id) const;

 private:
  using Places = std::unordered_map<std::string, std::optional<size_t>>;  // nothing for a key that ids share

  void index_spellings() const;

  Places exact_;
  mutable Places folded_, files_, file_endings_;  // filled when an id is first missed
};

}  // namespace ds::cli
