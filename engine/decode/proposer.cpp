#include "engine/decode/proposer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/ops/rearrange.h"

namespace ds {

void EverySymbol::propose(int32_t /*row*/, std::vector<int32_t>& symbols, std::vector<float>& log_probs) const {
  symbols.resize(count_);
  std::iota(symbols.begin(), symbols.end(), 0);
  log_probs.assign(count_, 0);
}

DecoderFavourites::DecoderFavourites(Context& ctx, std::unique_ptr<StepDecoder> decoder, Shortlist shortlist)
    : ctx_(ctx), decoder_(std::move(decoder)), shortlist_(std::move(shortlist)) {}

void DecoderFavourites::advance(std::span<const Extension> rows) {
  const Var log_probs = decoder_->step(rows);
  Var ruled = log_probs;
  for (const std::unique_ptr<LogitRule>& rule : shortlist_.rules) ruled = rule->apply(ctx_, rows, ruled);
  const TopColumns top = top_k(ctx_, ruled, log_probs, shortlist_.length);
  if (shortlist_.extra >= 0) {
    of_extra_.resize(rows.size());
    slice_columns(ctx_, log_probs, shortlist_.extra, 1).value().download<float>(ctx_.stream(), of_extra_);
  }
  favourites_ = top.to_host(ctx_.stream());
}

void DecoderFavourites::propose(int32_t row, std::vector<int32_t>& symbols, std::vector<float>& log_probs) const {
  const int64_t offset = int64_t{row} * shortlist_.length;
  const auto first = favourites_.columns.begin() + offset;
  symbols.assign(first, std::find(first, first + shortlist_.length, -1));
  log_probs.assign(&favourites_.values[offset], &favourites_.values[offset] + symbols.size());
  if (shortlist_.extra < 0 || std::ranges::count(symbols, shortlist_.extra) > 0) return;
  symbols.push_back(shortlist_.extra);
  log_probs.push_back(of_extra_[row]);
}

}  // namespace ds
