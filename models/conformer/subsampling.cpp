#include "models/conformer/subsampling.h"

#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/linear.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/transpose.h"

namespace ds::conformer {
namespace {

constexpr int64_t kSide = 3;
constexpr ConvAxis kHalving{kSide, 2, 1};

int32_t halved(int32_t size, int64_t times) {
  return times == 0 ? size : halved(kHalving.output_size(size), times - 1);
}

// The stored filters have time before frequency, and conv2d() takes them the other way round.
Var with_frequency_first(Context& ctx, const Var& filters) {
  const Var rows = reshape(ctx, filters, {filters.rows(), kSide * kSide});
  return reshape(ctx, transpose_rows(ctx, rows, kSide, kSide), filters.shape());
}

}  // namespace

// The names are indices in a list where the activations count too.
auto Subsampling::make_separables(const Scope& scope, const ConvShape& first, int count) -> std::vector<Separable> {
  const int32_t channels = first.out_channels;
  std::vector<Separable> separables;
  for (int i = 0; i < count; ++i) {
    const DepthwiseShape shape{channels, kHalving, kHalving, halved(first.out_bins(), i)};
    const Scope pointwise = scope / (3 * i + 3);
    separables.push_back({DepthwiseConv(scope / (3 * i + 2), shape, Bias::yes),
                          pointwise.weight("weight", {channels, channels, 1, 1}, Init::uniform_for(channels)),
                          pointwise.weight("bias", {channels}, Init::uniform_for(channels))});
  }
  return separables;
}

Subsampling::Subsampling(const Scope& scope, const Options& options, int32_t bins)
    : first_{1, options.subsampling_conv_channels, bins, kHalving, kHalving},
      first_weight_(
          scope.weight("layers.0.weight", {first_.out_channels, 1, kSide, kSide}, Init::uniform_for(kSide * kSide))),
      first_bias_(scope.weight("layers.0.bias", {first_.out_channels}, Init::uniform_for(kSide * kSide))),
      separables_(make_separables(scope / "layers", first_, options.halvings() - 1)),
      output_(scope / "linear", int64_t{first_.out_channels} * halved(bins, options.halvings()), options.hidden_size,
              Bias::yes) {}

int32_t Subsampling::output_frames(int32_t input_frames) const {
  return halved(input_frames, 1 + std::ssize(separables_));
}

Var Subsampling::operator()(Context& ctx, const Var& features) const {
  const int64_t channels = first_.out_channels;
  const Var filters = with_frequency_first(ctx, first_weight_.var());
  // Each bin becomes a row of its own, which must be of a width that can be narrow.
  const Storage storage = channels % kNarrowUnit == 0 ? Storage::narrow : Storage::wide;
  Var x = conv2d(ctx, features, filters, first_bias_.var(), first_, storage, Activation::relu);
  for (const Separable& separable : separables_) {
    x = separable.depthwise(ctx, x);
    const Var places = reshape(ctx, x, {x.value().size() / channels, channels});
    x = reshape(ctx,
                linear(ctx, places, separable.weight.var(), separable.bias.var(),
                       {.activation = Activation::relu, .storage = storage}),
                x.shape(), x.layout());
  }
  // Convolutions keep channels last, but the output's weights expect them first.
  return output_(ctx, transpose_rows(ctx, x, x.cols() / channels, channels, Storage::narrow));
}

}  // namespace ds::conformer
