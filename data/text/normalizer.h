// The two normalisers that came with Whisper, under which most WERs are now published. See docs/reference/scoring.md.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace ds::data {

// Threads may share one.
class Normalizer {
 public:
  // From British spellings to American ones.
  using Spellings = std::map<std::string, std::string, std::less<>>;

  virtual ~Normalizer() = default;

  static std::shared_ptr<const Normalizer> basic();
  static std::shared_ptr<const Normalizer> english(Spellings spellings);

  virtual std::string_view name() const = 0;
  // Throws for bytes that are not UTF-8.
  virtual std::string operator()(std::string_view text) const = 0;
};

}  // namespace ds::data
