#include "engine/infer/options/cut_options.h"

#include <charconv>

namespace ds {

void CutOptions::describe(OptionList& list) {
  list.add("piece-seconds", piece_seconds, "Most audio that the network hears at once; 0 suits it to the model")
      .within(0, 600);
  list.add("pause-seconds", pause_seconds, "A longer recording is cut at pauses of this length").within(0.1, 600);
  list.add("channels", channels,
           "auto, mix, each or one's number from 0; auto mixes them, unless they cancel or each holds its own voice");
}

ChannelChoice CutOptions::channel_choice() const {
  using Kind = ChannelChoice::Kind;
  if (channels == "auto") return {Kind::automatic};
  if (channels == "mix") return {Kind::mix};
  if (channels == "each") return {Kind::each};
  int channel = -1;
  const char* end = channels.data() + channels.size();
  if (std::from_chars(channels.data(), end, channel).ptr != end || channel < 0)
    fail<UsageError>("--channels must be auto, mix, each or a channel's number from 0, not \"{}\"", channels);
  return {Kind::one, channel};
}

}  // namespace ds
