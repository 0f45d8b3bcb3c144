#include "data/audio/ffmpeg.h"

#include <array>

namespace ds::data {

Ffmpeg::Ffmpeg()
    : host_uses_it(SharedLibrary::is_loaded("libavutil.so." AV_STRINGIFY(LIBAVUTIL_VERSION_MAJOR))),
      library("FFmpeg", {"libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR), "libdsengine_ffmpeg.so"},
              "Install Debian's package libavformat" AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR)) {
  // It prints by default, and has one setting for the whole process.
  if (!host_uses_it) av_log_set_level(AV_LOG_QUIET);
}

std::string Ffmpeg::message(int error) const {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(error, text.data(), text.size());
  return text.data();
}

const Ffmpeg& ffmpeg() {
  static const Ffmpeg functions;
  return functions;
}

}  // namespace ds::data
