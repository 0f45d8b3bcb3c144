#include "engine/infer/live.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/audio/limits.h"

namespace ds {
namespace {

std::unique_ptr<NetworkStream> streaming_network(const Model& model) {
  if (const std::string why = why_cannot_stream(model); !why.empty()) throw Error(why);
  return as_recognizer(model.network()).start_streaming();
}

}  // namespace

std::string why_cannot_stream(const Model& model) {
  const auto* recognizer = dynamic_cast<const RecognitionNetwork*>(&model.network());
  if (recognizer == nullptr) return "a diarizer cannot stream: it compares the speakers of a whole recording";
  std::vector<std::string> reasons = {recognizer->why_not_streaming(), data::why_not_live(model.features().options())};
  std::erase(reasons, "");
  if (reasons.empty()) return "";
  return fmt::format(
      "this {} model cannot stream: {}. Train one with --arch deepspeech2 --no-bidirectional --normalize causal, as "
      "the "
      "recipe an4-streaming.yaml does",
      model.architecture_name(), fmt::join(reasons, ", and "));
}

LiveRecognizer::LiveRecognizer(Stream& stream, const Model& model, const DecodeOptions& options, int sample_rate)
    : stream_(stream),
      model_(model),
      sample_rate_(sample_rate),
      network_(streaming_network(model)),
      features_(model.features(), sample_rate),
      search_(as_recognizer(model.network()).search(options)->start_live(frame_seconds())),
      transcript_(model.labels(), frame_seconds()) {}

void LiveRecognizer::require_sound() const {
  if (phase_ == Phase::failed) fail("the stream lost audio in an earlier failure; reset it");
}

void LiveRecognizer::advance(std::span<const float> samples, bool last) {
  phase_ = Phase::failed;  // unless all goes well
  samples_ += std::ssize(samples);
  const std::vector<float> features = features_.push(samples, last);
  if (!features.empty() || last) {
    const int64_t width = model_.features().width();
    Context ctx = model_.context(stream_, Mode::inference);
    const Tensor input = Tensor::from_host(stream_, {std::ssize(features) / width, width}, features);
    transcript_.settle(search_->feed(ctx, network_->advance(ctx, input, last)));
  }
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

Transcript LiveRecognizer::partial() {
  require_sound();
  return transcript_.followed_by(phase_ == Phase::finished ? search_->results() : std::vector{search_->best()},
                                 seconds());
}

Transcript LiveRecognizer::finish() {
  if (phase_ == Phase::listening) advance({}, /*last=*/true);
  return partial();
}

double LiveRecognizer::latency_seconds() const {
  return network_->future_frames() * model_.features().frame_seconds() + features_.future_seconds();
}

}  // namespace ds
