#include "data/audio/sound_hash.h"

#include <algorithm>
#include <bit>

#include "common/random.h"
#include "data/audio/audio_file.h"
#include "data/audio/level.h"

namespace ds::data {

uint64_t hash_of_sound(const std::filesystem::path& path, double seconds) {
  constexpr int kBlockSeconds = 2;
  const AudioInfo info = probe_audio(path);
  AudioStream audio(path, info.sample_rate);
  for (int heard = 0; heard < std::min(seconds, info.seconds()); heard += kBlockSeconds) {
    const std::vector<float> block = audio.read(int64_t{kBlockSeconds} * info.sample_rate);
    if (energy(block) == 0) continue;
    RandomKey hash = RandomKey(info.samples) / info.sample_rate / heard;
    for (const float sample : block) hash = hash / std::bit_cast<uint32_t>(sample);
    return hash.bits();
  }
  fail("{} is silent{}", path.string(), seconds < info.seconds() ? fmt::format(" for its first {} s", seconds) : "");
}

}  // namespace ds::data
