#include "data/manifests/row_channel.h"

#include <cmath>

#include "common/error.h"
#include "common/strings.h"
#include "data/kaldi/table.h"

namespace ds::data {

std::optional<int64_t> parse_channel(std::string_view text) {
  constexpr double kMostChannels = 1 << 14;
  if (text.starts_with('[') && text.ends_with(']')) text = trim(text.substr(1, text.size() - 2));
  const std::string name = ascii_lower(text);
  if (name == "left" || name == "l") return 0;
  if (name == "right" || name == "r") return 1;
  if (name.size() == 1 && name[0] >= 'a' && name[0] <= 'h') return name[0] - 'a';
  // A data frame writes 1.0 in a column that has gaps, but 1,0 is a list.
  const double number = name.find(',') == std::string::npos ? parse_seconds(name).value_or(-1) : -1;
  if (number < 0 || number > kMostChannels || number != std::floor(number)) return std::nullopt;
  return static_cast<int64_t>(number);
}

std::optional<int64_t> channel_named(std::string_view written, int channels, std::string_view audio) {
  const std::string name = ascii_lower(written);
  if (name.empty() || name == "average" || name == "mix" || name == "-1") return std::nullopt;
  const std::optional<int64_t> channel = parse_channel(written);
  if (!channel && channels > 1) {
    fail("{} has {} channels, and \"{:.40}\" names no one of them; give 0 or A for the first, or mix", audio, channels,
         written);
  }
  if (channels == 1 && name == "1") return std::nullopt;  // as CTM and STM count
  if (channel >= channels)
    fail("it is of channel {}, counted from 0, but {} has {}", *channel, audio, counted(channels, "channel"));
  return channel;
}

}  // namespace ds::data
