#pragma once

#include <memory>

#include "data/audio/byte_source.h"
#include "data/audio/frame_reader.h"

namespace ds::data {

// Compressed audio, or the sound of a video, decoded by FFmpeg at the rate and with the channels of its first frame.
// Throws if FFmpeg is not installed, and as Demuxer does.
std::unique_ptr<FrameReader> open_media_file(const ByteSource& bytes);

}  // namespace ds::data
