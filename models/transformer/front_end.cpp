#include "models/transformer/front_end.h"

#include "engine/ops/hardtanh.h"
#include "engine/ops/transpose.h"

namespace ds::transformer {
namespace {

constexpr int32_t kEmbChannels = 32;

void require_bins(const char* kind, int32_t bins, int32_t fewest) {
  if (bins < fewest)
    fail<UsageError>("--feat_extractor {} needs features of at least {} bins, not {}", kind, fewest, bins);
}

}  // namespace

// The names are indices in a torch.nn.Sequential, where activations and pools count too.
FrontEnd::FrontEnd(const Scope& scope, const Transformer& options, int32_t bins) : width_(bins) {
  if (options.feat_extractor == Transformer::FeatExtractor::vgg_cnn) {
    const std::vector<int>& channels = options.vgg_channels;
    if (channels.size() != 2) fail<UsageError>("--vgg-channels must give 2 numbers, not {}", channels.size());
    require_bins("vgg_cnn", bins, 4);
    vgg_.emplace(scope, bins, VggOptions{.names = {"0", "2", "5", "7"}, .channels = {channels[0], channels[1]}});
    width_ = vgg_->width();
  } else if (options.feat_extractor == Transformer::FeatExtractor::emb_cnn) {
    require_bins("emb_cnn", bins, 81);
    const ConvShape first{1, kEmbChannels, bins, {41, 2, 0}, {11, 2, 10}};
    const ConvShape second{kEmbChannels, kEmbChannels, first.out_bins(), {21, 2, 0}, {11, 1, 0}};
    emb_.push_back({Conv2d(scope / 0, first), BatchNorm(scope / 1, kEmbChannels)});
    emb_.push_back({Conv2d(scope / 3, second), BatchNorm(scope / 4, kEmbChannels)});
    width_ = second.out_bins() * kEmbChannels;
  }
}

int32_t FrontEnd::output_frames(int32_t input_frames) const {
  if (vgg_) return vgg_->output_frames(input_frames);
  int32_t frames = input_frames;
  for (const EmbBlock& block : emb_) frames = block.conv.shape().time.output_size(frames);
  return frames;
}

Var FrontEnd::operator()(Context& ctx, const Var& features) const {
  if (vgg_) return (*vgg_)(ctx, features, Storage::narrow);
  if (emb_.empty()) return features;
  Var x = features;
  for (const EmbBlock& block : emb_)
    x = hardtanh(ctx, block.norm(ctx, block.conv(ctx, x, Storage::narrow), Storage::narrow), 0, 20);
  return transpose_rows(ctx, x, width_ / kEmbChannels, kEmbChannels, Storage::narrow);
}

}  // namespace ds::transformer
