#pragma once

namespace ds {

// The special symbols that an architecture needs beside the units of text, and where new labels have them.
enum class LabelScheme {
  blank,              // a CTC blank, then the units
  pad_start_end,      // end2end-asr-pytorch: padding (which serves as the blank), start and end, then the units
  blank_unknown_end,  // ESPnet: the blank, <unk>, the units, and one last symbol for both start and end
};

}  // namespace ds
