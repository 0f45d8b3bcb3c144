#pragma once

#include <string>
#include <string_view>

namespace ds::data {

// A cue's lines as one normalised text, without descriptions of sounds, song, and the marks of a new speaker. Empty if
// no word is left.
std::string spoken_text(std::string_view lines);

}  // namespace ds::data
