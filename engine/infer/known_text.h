#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "engine/decode/text_aligner.h"
#include "engine/infer/transcript.h"

namespace ds {

// A transcript whose words are to be timed. It may leave speech out, and hold words that nobody said.
class KnownText {
 public:
  // Throws if the labels spell none of it.
  KnownText(const data::Labels& labels, std::string_view text, Warn warn);

  // All its words. One that is not heard lasts no time and has no confidence. `seconds_of` says when a frame starts and
  // ends. Throws if the text is not that of the recording.
  std::vector<TimedWord> timed(const TextAligner& heard, const std::function<data::Interval(int64_t frame)>& seconds_of,
                               std::string_view recording) const;

 private:
  data::SpeltText spelt_;
  Warn warn_;
};

}  // namespace ds
