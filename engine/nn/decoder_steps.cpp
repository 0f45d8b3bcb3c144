#include "engine/nn/decoder_steps.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/error.h"

namespace ds {

DecoderSteps::DecoderSteps(Context& ctx, const KvShape& shape, int64_t capacity, LayoutPtr frames, int32_t classes,
                           Decode decode)
    : ctx_(ctx),
      frames_(std::move(frames)),
      classes_(classes),
      decode_(std::move(decode)),
      cache_(ctx, shape, capacity) {}

// A graph has a fixed number of rows, and a new one costs as much as several steps. Spare rows cost little: they attend
// to nothing, and a product of a few dozen rows takes as long as reading its weight.
int32_t DecoderSteps::padded_rows(int32_t count) const {
  constexpr int32_t kCheapRows = 64;
  if (!ctx_.stream().has_graphs()) return count;
  if (count <= padded_ && (padded_ <= kCheapRows || count > padded_ / 4)) return padded_;
  const auto unit = static_cast<int32_t>(std::max(std::bit_floor(static_cast<unsigned>(count)) / 4, 1U));
  return (count + unit - 1) / unit * unit;
}

void DecoderSteps::follow(std::span<const int32_t> parents, std::span<const int32_t> symbols) {
  if (parents.size() != symbols.size())
    fail("decoder: {} parents were given {} symbols", parents.size(), symbols.size());
  for (const int32_t symbol : symbols) {
    if (symbol < 0 || symbol >= classes_) fail("decoder: there is no symbol {} among {}", symbol, classes_);
  }
  const bool first = cache_.steps() == 0;
  const int64_t choices = first ? frames_->count() : std::ssize(utterances_);
  std::vector<int32_t> utterances;
  utterances.reserve(parents.size());
  for (const int32_t parent : parents) {
    if (parent < 0 || parent >= choices) fail("decoder: there is no parent {} among {}", parent, choices);
    utterances.push_back(first ? parent : utterances_[parent]);
  }
  utterances_ = std::move(utterances);
}

DecoderStep DecoderSteps::upload(std::span<const int32_t> symbols) {
  const int64_t rows = padded_;
  std::vector<int32_t> inputs, rows_of_utterance(frames_->count());
  inputs.reserve(inputs_.size());
  for (const int32_t utterance : utterances_) {
    inputs.insert(inputs.end(), {frames_->offset(utterance), frames_->length(utterance)});
    ++rows_of_utterance[utterance];
  }
  inputs.resize(2 * rows, 0);
  inputs.insert(inputs.end(), symbols.begin(), symbols.end());
  inputs.resize(3 * rows, -1);
  inputs.push_back(cache_.steps() - 1);
  inputs_.upload_integers(ctx_.stream(), inputs);

  DecoderStep step{
      .symbols = inputs_.slice(2 * rows, {rows}), .position = inputs_.slice(3 * rows, {1}), .cache = cache_};
  if (ctx_.stream().has_graphs()) {
    step.source.seen = {.spans = inputs_.slice(0, {rows, 2}), .most = frames_->longest()};
  } else {
    step.source.rows = make_layout(std::move(rows_of_utterance));
  }
  return step;
}

Var DecoderSteps::operator()(std::span<const int32_t> parents, std::span<const int32_t> symbols) {
  follow(parents, symbols);
  const auto count = static_cast<int32_t>(parents.size());
  if (const int32_t padded = padded_rows(count); padded != padded_ || !inputs_.defined()) {
    repeated_.reset();
    inputs_ = ctx_.empty({int64_t{3} * padded + 1}, DType::i32);
    padded_ = padded;
  }
  if (const int64_t needed = cache_.rows() + count; needed > cache_.capacity()) {
    repeated_.reset();
    cache_.enlarge(ctx_, 2 * needed);
  }
  if (!cache_.extend(ctx_, parents, padded_) || !repeated_)
    repeated_.emplace(ctx_.stream(), /*verifies=*/ctx_.checker() != nullptr);

  const DecoderStep step = upload(symbols);
  const Tensor results = (*repeated_)([&] {
    cache_.link(ctx_);
    return decode_(step).value();
  });
  return Var(results.slice(0, {count, results.cols()}));
}

}  // namespace ds
