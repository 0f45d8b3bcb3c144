#pragma once

#include "common/options.h"

namespace ds {

struct ChannelChoice {
  enum class Kind { automatic, mix, each, one };

  Kind kind = Kind::automatic;
  int channel = 0;  // the one
};

// How a recording is divided for a recogniser.
struct CutOptions {
  double piece_seconds = 0;
  double pause_seconds = 0.4;
  std::string channels = "auto";

  void describe(OptionList& list);
  // Throws UsageError for a wrong value.
  ChannelChoice channel_choice() const;
};

}  // namespace ds
