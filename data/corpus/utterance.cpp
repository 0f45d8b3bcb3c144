#include "data/corpus/utterance.h"

#include "data/audio/audio_file.h"
#include "data/shards/blocks.h"

namespace ds::data {

AudioSource Utterance::source() const {
  return (member ? source_of_member(audio, *member, fmt::format("its recording in {}", audio)) : AudioSource(audio))
      .only(channel);
}

std::string Utterance::why_not_silent() const {
  return has_transcript() ? "it has a transcript, but is digital silence: every sample is zero" : "";
}

std::string Utterance::where() const {
  return line > 0 ? fmt::format("\"{}\" ({} line {})", id, manifest, line) : fmt::format("\"{}\" ({})", id, manifest);
}

std::string Skipped::message() const { return fmt::format("{}: {}", utterance.where(), reason); }

std::vector<float> read_samples(const Utterance& utterance, int sample_rate) {
  const std::optional<Segment>& segment = utterance.segment;
  const AudioSource source = utterance.source();
  std::vector<float> samples = segment ? read_audio_segment(source, sample_rate, segment->first, segment->count)
                                       : read_audio(source, sample_rate);
  if (std::ssize(samples) != utterance.samples) {
    fail("{} has changed since the manifest was read: it had {} samples and has {}", source.name(), utterance.samples,
         samples.size());
  }
  return samples;
}

}  // namespace ds::data
