// dsengine-transcribe --stream
#pragma once

#include <string>

#include "tools/client/engine_options.h"
#include "tools/client/formats.h"

namespace ds::cli {

// Transcribes a pipe, a file or "-" as its audio arrives, until that ends or the user interrupts. With a `raw_rate`
// other than 0, the audio is 16-bit samples of one channel.
void listen_to(const std::string& source, int raw_rate, ChannelChoice channels, const Replica& replica, Format format);

}  // namespace ds::cli
