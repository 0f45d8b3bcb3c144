#include "data/audio/flac_encoder.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <sstream>
#include <vector>

#include "common/error.h"

namespace ds::data {
namespace {

std::ostringstream& stream_at(void* self) { return *static_cast<std::ostringstream*>(self); }

SF_VIRTUAL_IO stream_callbacks() {
  return {.get_filelen = [](void* self) -> sf_count_t { return std::ssize(stream_at(self).view()); },
          .seek = [](sf_count_t to, int whence, void* self) -> sf_count_t {
            const auto origin = whence == SEEK_SET ? std::ios::beg : whence == SEEK_CUR ? std::ios::cur : std::ios::end;
            return stream_at(self).seekp(to, origin).tellp();
          },
          .write = [](const void* bytes, sf_count_t count, void* self) -> sf_count_t {
            return stream_at(self).write(static_cast<const char*>(bytes), count) ? count : 0;
          },
          .tell = [](void* self) -> sf_count_t { return stream_at(self).tellp(); }};
}

}  // namespace

std::string encode_flac(std::span<const float> samples, int sample_rate) {
  constexpr int kFullScale = 1 << 23;
  std::vector<int> words(samples.size());
  std::ranges::transform(samples, words.begin(), [](float sample) {
    return static_cast<int>(std::clamp<int64_t>(std::lrint(sample * kFullScale), -kFullScale, kFullScale - 1)) * 256;
  });
  const bool fits_16_bits = std::ranges::all_of(words, [](int word) { return word % (1 << 16) == 0; });
  SF_INFO format{.samplerate = sample_rate,
                 .channels = 1,
                 .format = SF_FORMAT_FLAC | (fits_16_bits ? SF_FORMAT_PCM_16 : SF_FORMAT_PCM_24)};
  SF_VIRTUAL_IO callbacks = stream_callbacks();
  std::ostringstream bytes;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open_virtual(&callbacks, SFM_WRITE, &format, &bytes), sf_close);
  if (!file || sf_writef_int(file.get(), words.data(), std::ssize(words)) != std::ssize(words))
    fail("it cannot be written as FLAC: {}", sf_strerror(file.get()));
  file.reset();
  return std::move(bytes).str();
}

}  // namespace ds::data
