#include "engine/infer/live_decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/features/live_features.h"
#include "data/text/punctuation.h"
#include "data/text/unicode.h"
#include "engine/infer/recognize.h"
#include "engine/infer/splice.h"
#include "engine/infer/transcript.h"
#include "engine/model/recognition_network.h"

namespace ds {
namespace {

// Every layer, and the search, keeps what it needs of the past.
class CachedDecoder final : public LiveDecoder {
 public:
  CachedDecoder(const Model& model, const Search& search, int sample_rate)
      : extractor_(model.features()),
        features_(extractor_, sample_rate),
        network_(as_recognizer(model.network()).start_streaming()),
        search_(search.start_live(model.frame_seconds())) {}

  std::vector<Token> advance(Context& ctx, std::span<const float> samples, bool last) override {
    const std::vector<float> features = features_.push(samples, last);
    if (features.empty() && !last) return {};
    const int64_t width = extractor_.width();
    const Tensor input = Tensor::from_host(ctx.stream(), {std::ssize(features) / width, width}, features);
    return search_->feed(ctx, network_->advance(ctx, input, last));
  }
  Hypothesis best() const override { return search_->best(); }
  std::vector<Hypothesis> results() override { return search_->results(); }

  double latency_seconds() const override {
    return network_->future_frames() * extractor_.frame_seconds() + features_.future_seconds();
  }

 private:
  const data::FeatureExtractor& extractor_;
  data::LiveFeatures features_;
  std::unique_ptr<NetworkStream> network_;
  std::unique_ptr<LiveSearch> search_;
};

std::vector<bool> labels_that_start_words(const data::Labels& labels) {
  std::vector<bool> starts(labels.size());
  for (int id = 0; id < labels.size(); ++id) {
    const std::u32string text = data::code_points(labels.decode({&id, 1}));
    starts[id] = !text.empty() && (text[0] == U' ' || data::is_unspaced(text[0]));
  }
  return starts;
}

// Each chunk is heard afresh between its left and right contexts. The delay is half chunk and half right context. All
// counts are of output frames.
//
// The search starts afresh too. One that went on from the last buffer would lose or double the tokens that moved across
// their border, and a transducer then waits for a lost one through whole sentences.
class BufferedDecoder final : public LiveDecoder {
 public:
  BufferedDecoder(const Model& model, std::unique_ptr<Search> search, int sample_rate, double delay)
      : model_(model),
        search_(std::move(search)),
        splice_(labels_that_start_words(model.labels())),
        samples_(sample_rate, model.features().options().sample_rate),
        hop_(std::llround(model.frame_seconds() * model.features().options().sample_rate)),
        left_(frames_in(std::min(kLeftSeconds, model.piece_seconds()))),
        chunk_(std::max<int64_t>(frames_in(delay) / 2, 1)),
        right_(std::max<int64_t>(frames_in(delay) - chunk_, 0)) {}

  std::vector<Token> advance(Context& ctx, std::span<const float> samples, bool last) override {
    samples_.push(samples, last);
    std::vector<Token> settled;
    while (samples_.total() >= (next_ + chunk_ + right_) * hop_) {
      hear(ctx, (next_ + chunk_ + right_) * hop_);
      next_ += chunk_;
      std::ranges::copy(splice_.take_before(next_, open_[0].tokens), std::back_inserter(settled));
      samples_.forget_before(std::max<int64_t>(next_ - left_, 0) * hop_);
    }
    if (last) hear(ctx, samples_.total());
    return settled;
  }
  Hypothesis best() const override { return open_[0]; }
  std::vector<Hypothesis> results() override { return open_; }

  double latency_seconds() const override { return static_cast<double>(chunk_ + right_) * model_.frame_seconds(); }

 private:
  static constexpr double kLeftSeconds = 10;

  int64_t frames_in(double seconds) const { return static_cast<int64_t>(seconds / model_.frame_seconds() + 1e-6); }

  void hear(Context& ctx, int64_t end_sample) {
    const std::span<const float> buffer = samples_.held().first(end_sample - samples_.first());
    data::Batch batch{.frames = {model_.features().frames(std::ssize(buffer))}};
    if (batch.frames[0] == 0) return;
    batch.features = model_.features()(buffer);
    SearchInput input = search_input(ctx, model_.forward(ctx, batch, nullptr));
    NBest found =
        search_->run(ctx, input, {.wants_frames = true, .count_words = word_counter(model_.labels())}).front();
    if (!found.finite) throw Error(kDivergedModel);
    open_ = std::move(found.hypotheses);
    if (splice_.has_taken_any()) open_.resize(1);  // the others need not have frames
    std::vector<Token>& tokens = open_[0].tokens = with_frames(std::move(open_[0].tokens));
    delay(tokens, samples_.first() / hop_);
    splice_.drop_taken(tokens);
  }

  const Model& model_;
  std::unique_ptr<Search> search_;
  Splice splice_;
  data::LiveSamples samples_;
  int64_t hop_;  // samples from one frame to the next
  int64_t left_, chunk_, right_, next_ = 0;
  std::vector<Hypothesis> open_ = {{}};
};

std::vector<std::string> why_not_exact(const Model& model) {
  std::vector<std::string> reasons = {as_recognizer(model.network()).why_not_streaming(),
                                      data::why_not_live(model.features().options())};
  std::erase(reasons, "");
  return reasons;
}

}  // namespace

bool streams_exactly(const Model& model) { return why_not_exact(model).empty(); }

std::string why_cannot_stream(const Model& model) {
  const auto* recognizer = dynamic_cast<const RecognitionNetwork*>(&model.network());
  if (recognizer == nullptr) return "a diarizer cannot stream: it compares the speakers of a whole recording";
  if (streams_exactly(model) || (recognizer->streams_in_buffers() && model.features().options().takes_audio()))
    return "";
  return fmt::format(
      "this {} model cannot stream: {}. Take hf:nvidia/parakeet-tdt-0.6b-v3, or train one as the recipe "
      "an4-streaming.yaml does, or with --arch deepspeech2 --no-bidirectional --normalize causal",
      model.architecture_name(), fmt::join(why_not_exact(model), ", and "));
}

std::unique_ptr<LiveDecoder> LiveDecoder::start(const Model& model, const DecodeOptions& decoding, int sample_rate,
                                                const LiveOptions& options) {
  if (const std::string why = why_cannot_stream(model); !why.empty()) throw Error(why);
  std::unique_ptr<Search> search = as_recognizer(model.network()).search(decoding);
  if (streams_exactly(model)) return std::make_unique<CachedDecoder>(model, *search, sample_rate);
  return std::make_unique<BufferedDecoder>(model, std::move(search), sample_rate, options.delay);
}

}  // namespace ds
