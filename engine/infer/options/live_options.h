#pragma once

#include "common/options.h"

namespace ds {

struct LiveOptions {
  double delay = 4;  // in seconds

  void describe(OptionList& list) {
    list.add("stream-delay", delay,
             "For a Parakeet that is not cache-aware: the most seconds that a word waits. Less is less accurate, and "
             "more work")
        .within(0.2, 20);
  }
};

}  // namespace ds
