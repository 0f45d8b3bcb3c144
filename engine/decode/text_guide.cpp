#include "engine/decode/text_guide.h"

#include <algorithm>

#include "common/random.h"

namespace ds {
namespace {

constexpr int64_t kMatchesAhead = 8;  // how far it looks, in lengths of a match
constexpr int64_t kRepeatsEachWay = 6;
// The network adds and drops labels, so a count of them is this inexact.
constexpr int64_t kLeastDrift = 3, kLabelsPerDrift = 8;

uint64_t hash_of_labels(std::span<const int32_t> labels) {
  RandomKey key(0);
  for (const int32_t label : labels) key = key / static_cast<uint64_t>(label);
  return key.bits();
}

}  // namespace

TextGuide::TextGuide(std::span<const int32_t> text, std::span<const int32_t> heard, int64_t match_length)
    : heard_(heard), match_length_(match_length) {
  for (int64_t at = 0; at + match_length <= std::ssize(text); ++at)
    strings_.emplace_back(hash_of_labels(text.subspan(at, match_length)), at);
  std::sort(strings_.begin(), strings_.end());
}

std::vector<TextGuide::Place> TextGuide::places(int64_t now, int64_t near) {
  for (; looked_up_ <= std::min(now + kMatchesAhead * match_length_, std::ssize(heard_) - match_length_);
       ++looked_up_) {
    const uint64_t hash = hash_of_labels(heard_.subspan(looked_up_, match_length_));
    const int64_t middle = std::lower_bound(strings_.begin(), strings_.end(), std::pair(hash, near)) - strings_.begin();
    const int64_t end = std::min(middle + kRepeatsEachWay, std::ssize(strings_));
    for (int64_t i = std::max<int64_t>(middle - kRepeatsEachWay, 0); i < end; ++i) {
      if (strings_[i].first == hash) offsets_[strings_[i].second - looked_up_] = looked_up_;
    }
  }
  std::erase_if(offsets_, [now](const auto& offset) { return offset.second < now; });
  std::vector<Place> found;
  found.reserve(offsets_.size());
  for (const auto& [offset, matched] : offsets_) {
    const int64_t drift = kLeastDrift + (matched - now) / kLabelsPerDrift;
    found.push_back({now + offset - drift, now + offset + drift});
  }
  return found;
}

}  // namespace ds
