#include "models/whisper/token_times.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "engine/ops/linear.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/rearrange.h"

namespace ds::whisper {
namespace {

std::map<int32_t, std::vector<int32_t>> heads_by_layer(const Whisper& options) {
  std::map<int32_t, std::vector<int32_t>> heads;
  for (size_t i = 0; i < options.alignment_heads.size(); i += 2)
    heads[options.alignment_heads[i]].push_back(options.alignment_heads[i + 1]);
  for (int32_t layer = options.decoder_layers / 2; options.alignment_heads.empty() && layer < options.decoder_layers;
       ++layer) {
    for (int32_t head = 0; head < options.decoder_attention_heads; ++head) heads[layer].push_back(head);
  }
  return heads;
}

Var rows_in_f32(Context& ctx, const Var& x, int32_t sequence, int64_t count) {
  return epilogue(ctx, Var(x.value().slice(x.layout()->offset(sequence) * x.cols(), {count, x.cols()})), {});
}

// `weights` is one head's logarithms, as [inputs, frames]. Each frame is standardised across the inputs, so that a
// frame that all of them look at counts for nothing. `sums` has the rows from `first_row` on.
void add_head(std::vector<float> weights, int32_t frames, int64_t first_row, std::span<float> sums) {
  const int64_t rows = std::ssize(weights) / frames;
  const float share = 1 / static_cast<float>(rows);
  std::vector<float> means(frames), scales(frames);
  for (float& weight : weights) weight = std::exp(weight);
  const auto for_each_weight = [&](const auto& visit) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int32_t t = 0; t < frames; ++t) visit(weights[r * frames + t], t);
    }
  };
  for_each_weight([&](float weight, int32_t t) { means[t] += share * weight; });
  for_each_weight([&](float weight, int32_t t) { scales[t] += share * (weight - means[t]) * (weight - means[t]); });
  for (float& scale : scales) scale = scale > 0 ? 1 / std::sqrt(scale) : 0;
  for_each_weight([&](float& weight, int32_t t) { weight = (weight - means[t]) * scales[t]; });
  for (int64_t r = 0; r < std::ssize(sums) / frames; ++r)
    add_medians(std::span(weights).subspan((first_row + r) * frames, frames), sums.subspan(r * frames, frames));
}

}  // namespace

void add_medians(std::span<const float> values, std::span<float> sums) {
  constexpr int64_t kReach = 3;
  const int64_t size = std::ssize(values);
  std::vector<float> padded(size + 2 * kReach);
  for (int64_t i = 0; i < std::ssize(padded); ++i) {
    const int64_t place = std::abs(i - kReach);
    padded[i] = values[std::max<int64_t>(std::min(place, 2 * (size - 1) - place), 0)];
  }
  // A window less its least and its greatest has the same median, and that of three is plain.
  for (int64_t i = 0; i < size; ++i) {
    std::array<float, 2 * kReach + 1> v{};
    std::copy_n(&padded[i], v.size(), v.begin());
    const auto order = [&v](int low, int high) {
      v[low] = std::min(std::exchange(v[high], std::max(v[low], v[high])), v[low]);
    };
    const auto ends_outwards = [&](int low, int high) {
      for (int k = low + 1; k <= high; ++k) order(low, k);
      for (int k = low + 1; k < high; ++k) order(k, high);
    };
    ends_outwards(0, 6);
    ends_outwards(1, 5);
    ends_outwards(2, 4);
    sums[i] += v[kReach];
  }
}

std::vector<int32_t> warp(std::span<const float> scores, int32_t frames) {
  enum class From : uint8_t { both, above, left };
  const int64_t rows = std::ssize(scores) / frames;
  std::vector<From> came(scores.size());
  std::vector<double> above(frames + 1, kImpossible), here = above;
  above[0] = 0;
  for (int64_t r = 0; r < rows; ++r) {
    here[0] = kImpossible;
    for (int32_t t = 0; t < frames; ++t) {
      const double both = above[t], up = above[t + 1], left = here[t];
      came[r * frames + t] = both > up && both > left ? From::both : up > left ? From::above : From::left;
      here[t + 1] = std::max({both, up, left}) + scores[r * frames + t];
    }
    above.swap(here);
  }
  std::vector<int32_t> starts(rows);
  int32_t t = frames - 1;
  for (int64_t r = rows - 1; r >= 0 && t >= 0;) {
    starts[r] = t;
    const From from = came[r * frames + t];
    r -= from == From::left ? 0 : 1;
    t -= from == From::above ? 0 : 1;
  }
  return starts;
}

std::vector<std::vector<int32_t>> token_starts(Context& ctx, const Parts& parts, const Sources& sources,
                                               std::span<const TextToTime> texts) {
  if (texts.empty()) return {};
  std::vector<int32_t> lengths(sources[0].keys.layout()->count()), inputs;
  std::vector<std::vector<float>> sums;
  for (const TextToTime& one : texts) {
    std::vector<int32_t> own = one.prefix;
    own.insert(own.end(), one.text.begin(), one.text.end());
    if (std::ssize(own) < parts.decoder.most_tokens()) own.push_back(parts.tokens.end);
    lengths[one.window] = static_cast<int32_t>(own.size());
    inputs.insert(inputs.end(), own.begin(), own.end());
    sums.emplace_back((one.text.size() + 1) * one.frames);
  }

  const auto heads = heads_by_layer(parts.options);
  const int64_t width = parts.options.d_model / parts.options.decoder_attention_heads;
  Context exact(ctx.stream(), Mode::inference);
  const auto look = [&](int32_t layer, const Var& queries) {
    for (size_t i = 0; heads.contains(layer) && i < texts.size(); ++i) {
      const TextToTime& one = texts[i];
      const Var q = rows_in_f32(exact, queries, one.window, lengths[one.window]);
      const Var k = rows_in_f32(exact, sources[layer].keys, one.window, one.frames);
      for (const int32_t head : heads.at(layer)) {
        const Var scores =
            linear(exact, slice_columns(exact, q, head * width, width), slice_columns(exact, k, head * width, width),
                   {}, {.scale = 1 / std::sqrt(static_cast<float>(width))});
        add_head(log_softmax(exact, scores).value().to_host(ctx.stream()), one.frames, std::ssize(one.prefix) - 1,
                 sums[i]);
      }
    }
  };
  parts.decoder.visit_queries(ctx, {make_layout(lengths), std::move(inputs)}, sources, heads.rbegin()->first + 1, look);

  std::vector<std::vector<int32_t>> starts;
  starts.reserve(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) starts.push_back(warp(sums[i], texts[i].frames));
  return starts;
}

}  // namespace ds::whisper
