// Says where in a long text the speech may be, so that a search need not try every word at every frame.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace ds {

// It looks up short strings of the labels that will be heard next, and counts back from where the text has them.
class TextGuide {
 public:
  // Labels of the text, from `first` to `last`. They may lie past its ends.
  struct Place {
    int64_t first = 0, last = 0;
  };

  // `heard` must outlive it. `match_length` labels in a row should seldom match by chance.
  TextGuide(std::span<const int32_t> text, std::span<const int32_t> heard, int64_t match_length);

  // Where the text may have heard label `now`, which must not go back between calls. Of a string that the text repeats
  // often, only the places nearest to its label `near` count.
  std::vector<Place> places(int64_t now, int64_t near);

 private:
  std::span<const int32_t> heard_;
  int64_t match_length_;
  std::vector<std::pair<uint64_t, int64_t>> strings_;  // each one's hash and place in the text, sorted
  int64_t looked_up_ = 0;
  // By a place in the text less the place in what is heard, the last heard label at which a string matches so.
  std::map<int64_t, int64_t> offsets_;
};

}  // namespace ds
