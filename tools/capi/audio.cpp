#include "tools/capi/handles.h"

namespace ds::capi {
namespace {

constexpr const char* kAudioInMemory = "the recording";

std::unique_ptr<ds_audio> open_audio(const data::AudioSource& source) try {
  return std::make_unique<ds_audio>(ds_audio{source, data::probe_audio(source).seconds()});
} catch (const Error& error) {
  throw data::BadAudio(error.what());
}

}  // namespace
}  // namespace ds::capi

ds_status ds_audio_from_file(const char* path, ds_audio** audio) {
  using namespace ds::capi;
  return create(audio, [&] { return open_audio(std::string(required(path, "path"))); });
}

ds_status ds_audio_from_bytes(const void* bytes, size_t count, ds_audio** audio) {
  using namespace ds::capi;
  return create(audio, [&] {
    const std::string_view all(count == 0 ? "" : static_cast<const char*>(required(bytes, "bytes")), count);
    return open_audio(ds::data::AudioSource::of_bytes(kAudioInMemory, all));
  });
}

ds_status ds_audio_from_samples(const float* samples, size_t count, int32_t sample_rate, ds_audio** audio) {
  using namespace ds::capi;
  return create(audio, [&] {
    if (sample_rate <= 0) ds::fail<ds::UsageError>("the sample rate is {}", sample_rate);
    const std::span<const float> all(count == 0 ? samples : required(samples, "samples"), count);
    return open_audio(ds::data::AudioSource::of_samples(kAudioInMemory, all, sample_rate));
  });
}

double ds_audio_seconds(const ds_audio* audio) { return audio != nullptr ? audio->seconds : 0; }

void ds_audio_free(ds_audio* audio) { delete audio; }
