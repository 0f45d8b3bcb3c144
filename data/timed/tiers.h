// Which tiers of an annotation hold speech, and whose.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/timed/timed_text.h"

namespace ds::data {

// Each tier is compared with each other.
constexpr size_t kMostTiers = 256;

struct Tier {
  std::string name;
  std::vector<Cue> cues;  // as written
  // Only ELAN has these.
  std::string participant, type;
  std::optional<size_t> parent;  // among the tiers
  bool has_fixed_vocabulary = false;
};

// Throws if some tiers have text, and none has speech. `name` is for that message.
TimedText speech_of_tiers(std::string_view name, std::vector<Tier> tiers);

}  // namespace ds::data
