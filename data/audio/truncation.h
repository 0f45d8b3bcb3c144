// Whether a file is whole. Decoders read one that was cut short without a word, and stop where a wrong header says.
#pragma once

#include <cstdint>
#include <optional>

#include "data/audio/byte_source.h"

namespace ds::data {

// Where a WAV says that its samples are.
struct WavData {
  int64_t offset = 0;
  std::optional<int64_t> size;  // absent if its writer could not go back to fill it in
  int64_t file_size = 0;
};

// Nothing for another kind of file.
std::optional<WavData> find_wav_data(const ByteSource& bytes);
// Whether samples follow the declared ones, and not tags or nothing. Throws if another WAV does.
bool wav_runs_on(const ByteSource& bytes, const WavData& data);

// These throw for a file that was cut short.
void require_whole_wav(const ByteSource& bytes, const WavData& data);
void require_whole_sphere(const ByteSource& bytes, int64_t frames);
void require_whole_ogg(const ByteSource& bytes);

}  // namespace ds::data
