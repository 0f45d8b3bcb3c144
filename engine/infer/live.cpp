#include "engine/infer/live.h"

#include <algorithm>
#include <cmath>

#include "data/audio/limits.h"

namespace ds {

LiveRecognizer::LiveRecognizer(Stream& stream, const Model& model, const DecodeOptions& options, int sample_rate,
                               const LiveOptions& streaming)
    : stream_(stream),
      model_(model),
      sample_rate_(sample_rate),
      decoder_(LiveDecoder::start(model, options, sample_rate, streaming)),
      transcript_(model.labels(), model.frame_seconds()) {}

void LiveRecognizer::require_sound() const {
  if (phase_ == Phase::failed) fail("the stream lost audio in an earlier failure; reset it");
}

void LiveRecognizer::advance(std::span<const float> samples, bool last) {
  phase_ = Phase::failed;  // unless all goes well
  samples_ += std::ssize(samples);
  Context ctx = model_.context(stream_, Mode::inference);
  transcript_.settle(decoder_->advance(ctx, samples, last));
  phase_ = last ? Phase::finished : Phase::listening;
}

void LiveRecognizer::feed(std::span<const float> samples) {
  require_sound();
  if (phase_ == Phase::finished) fail<UsageError>("the stream has finished; reset it before feeding more");
  const auto bad =
      std::find_if(samples.begin(), samples.end(), [](float x) { return !(std::abs(x) <= data::kMaxAmplitude); });
  if (bad != samples.end())
    fail<UsageError>("sample {} of this piece is {}, where full scale is 1", bad - samples.begin(), *bad);
  // A long piece is taken in blocks, which bounds the memory.
  const size_t block = size_t{2} * sample_rate_;
  for (size_t first = 0; first < samples.size(); first += block)
    advance(samples.subspan(first, std::min(block, samples.size() - first)), /*last=*/false);
}

std::vector<Hypothesis> LiveRecognizer::open_hypotheses() {
  require_sound();
  return phase_ == Phase::finished ? decoder_->results() : std::vector{decoder_->best()};
}

Transcript LiveRecognizer::partial() { return transcript_.followed_by(open_hypotheses(), seconds()); }

Transcript LiveRecognizer::partial_from(size_t first_word) {
  if (first_word > settled_words())
    fail<UsageError>("first_word is {}, but only {} words are settled", first_word, settled_words());
  return transcript_.from_word(first_word, open_hypotheses().front(), seconds());
}

Transcript LiveRecognizer::finish() {
  if (phase_ == Phase::listening) advance({}, /*last=*/true);
  return partial();
}

}  // namespace ds
