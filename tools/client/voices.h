#pragma once

#include <dsengine/dsengine.hpp>
#include <string>

namespace ds::cli {

// What the formats call those who talk in a transcript, which it refers to. Names are UTF-8, but not yet escaped.
class Voices {
 public:
  explicit Voices(const dsengine::Transcript& transcript);

  // "Ann" or "Speaker 1", "Channel 0", both or nothing. A channel is named only beside others.
  std::string of(const dsengine::Word& word) const;

 private:
  const dsengine::Transcript& transcript_;
  bool names_channels_;
};

bool has_speakers(const dsengine::Transcript& transcript);

}  // namespace ds::cli
