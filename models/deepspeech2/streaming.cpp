// The network's own layers, with what each must remember between the pieces of an utterance.
#include <functional>

#include "engine/nn/sliding_window.h"
#include "engine/ops/log_softmax.h"
#include "models/deepspeech2/network.h"

namespace ds {

class DeepSpeech2Network::Streaming final : public NetworkStream {
 public:
  explicit Streaming(const DeepSpeech2Network& network)
      : network_(network),
        lookahead_({.after = network.lookahead_context_ - 1},
                   [&network](Context& ctx, const Var& x) { return network.look_ahead(ctx, x); }) {
    for (const ConvBlock& block : network.convs_) {
      const ConvAxis time = block.conv.shape().time;
      const Reach reach{.stride = time.stride, .before = time.padding, .after = time.kernel - 1 - time.padding};
      convs_.emplace_back(reach, std::cref(block));
      future_frames_ += reach.after * stride_;
      stride_ *= reach.stride;
    }
    future_frames_ += (network.lookahead_context_ - 1) * stride_;
  }

  int32_t stride() const override { return stride_; }
  int32_t future_frames() const override { return future_frames_; }

  Tensor advance(Context& ctx, const Tensor& features, bool last) override {
    const auto nothing = [&] { return ctx.empty({0, network_.symbols().count}); };
    Var x(features);
    for (SlidingWindow& conv : convs_) {
      x = conv.advance(ctx, x, last);
      if (!x.defined()) return nothing();
    }
    x = network_.channels_first(ctx, x);
    for (size_t layer = 0; layer < network_.rnns_.size(); ++layer) {
      const RnnBlock& block = network_.rnns_[layer];
      if (layer == states_.size()) states_.push_back(block.rnn.first_state(ctx.stream()));
      x = block.rnn(ctx, block.input(ctx, x), states_[layer]);
    }
    x = lookahead_.advance(ctx, x, last);
    return x.defined() ? log_softmax(ctx, network_.classify(ctx, x)).value() : nothing();
  }

 private:
  const DeepSpeech2Network& network_;
  std::vector<SlidingWindow> convs_;
  std::vector<Tensor> states_;
  SlidingWindow lookahead_;
  int32_t stride_ = 1, future_frames_ = 0;
};

std::string DeepSpeech2Network::why_not_streaming() const {
  return lookahead_ ? "" : "its recurrent layers also run backwards from the end of the utterance";
}

std::unique_ptr<NetworkStream> DeepSpeech2Network::start_streaming() const {
  return lookahead_ ? std::make_unique<Streaming>(*this) : nullptr;
}

}  // namespace ds
