#pragma once

#include "common/options.h"

namespace ds {

// How a long recording is cut for a recogniser.
struct CutOptions {
  double piece_seconds = 0;
  double pause_seconds = 0.4;

  void describe(OptionList& list);
};

}  // namespace ds
