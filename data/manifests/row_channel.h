// The channel that a row of a manifest names.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ds::data {

// Counted from 0: a whole number, a letter from A to H, or left or right.
std::optional<int64_t> parse_channel(std::string_view text);

// Which of the `channels` of `audio` is `written`; none for their mix. Throws if it is not there. A word that is no
// channel's name, such as a broadcaster's, is passed over if there is only one to hear.
std::optional<int64_t> channel_named(std::string_view written, int channels, std::string_view audio);

}  // namespace ds::data
