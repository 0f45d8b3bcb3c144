#include "engine/infer/options/cut_options.h"

namespace ds {

void CutOptions::describe(OptionList& list) {
  list.add("piece-seconds", piece_seconds, "Most audio that the network hears at once; 0 suits it to the model")
      .within(0, 600);
  list.add("pause-seconds", pause_seconds, "A longer recording is cut at each pause of this length").within(0.1, 600);
}

}  // namespace ds
