#include "models/eend/attractors.h"

#include <numeric>

#include "common/error.h"
#include "engine/ops/bce_pit_loss.h"
#include "engine/ops/lstm_cell.h"
#include "engine/ops/rearrange.h"

namespace ds {

Attractors::Attractors(const Scope& scope, int32_t width, int32_t most, bool shuffle)
    : name_(scope.path()),
      width_(width),
      most_(most),
      shuffle_(shuffle),
      encoder_(
          scope / "encoder",
          {.cell = RnnCell::lstm, .inputs = width, .hidden = width, .directions = 1, .output = RnnOutput::final_state}),
      decoder_(scope / "decoder", width, 4 * int64_t{width}, Bias::yes),
      counter_(scope / "counter", width, 1, Bias::yes) {}

// In inference the order depends on the length alone, so that a sequence always gives the same.
Var Attractors::shuffled(Context& ctx, const Var& embeddings) const {
  const Layout& layout = *embeddings.layout();
  if (ctx.training() && std::ssize(ctx.sequence_keys()) != layout.count())
    fail("{}: the batch has {} sequences but {} random keys", name_, layout.count(), ctx.sequence_keys().size());
  std::vector<int32_t> rows(layout.total());
  std::iota(rows.begin(), rows.end(), 0);
  for (int32_t s = 0; s < layout.count(); ++s) {
    std::span<int32_t> own = std::span(rows).subspan(layout.offset(s), layout.length(s));
    Random((ctx.training() ? ctx.sequence_keys()[s] : RandomKey(own.size())) / name_).shuffle(own);
  }
  return take_rows(ctx, embeddings, rows, embeddings.layout(), Storage::narrow);
}

auto Attractors::operator()(Context& ctx, const Var& embeddings) const -> Found {
  Var state = encoder_(ctx, shuffle_ ? shuffled(ctx, embeddings) : embeddings);
  Var hidden = slice_columns(ctx, state, 0, width_, Storage::both);
  std::vector<Var> vectors, existence;
  for (int32_t k = 0; k <= most_; ++k) {
    const Var gates = decoder_(ctx, hidden);
    state = lstm_cell(ctx, gates, slice_columns(ctx, state, width_, width_));
    hidden = slice_columns(ctx, state, 0, width_, Storage::both);
    if (k < most_) vectors.push_back(hidden);
    existence.push_back(counter_(ctx, hidden));
  }
  return {concat_columns(ctx, vectors), concat_columns(ctx, existence)};
}

// Attractors stand in for the frames of a single speaker, who leaves nothing to permute.
Var existence_loss(Context& ctx, const Var& existence, std::span<const int32_t> speakers) {
  std::vector<int32_t> rows, lengths, exists;
  for (int32_t s = 0; s < std::ssize(speakers); ++s) {
    lengths.push_back(speakers[s] + 1);
    for (int32_t k = 0; k <= speakers[s]; ++k) {
      rows.push_back(s * static_cast<int32_t>(existence.cols()) + k);
      exists.push_back(k < speakers[s] ? 1 : 0);
    }
  }
  const Targets targets{make_layout(lengths), exists};
  const Var taught = take_rows(ctx, reshape(ctx, existence, {existence.value().size(), 1}), rows, targets.layout);
  return bce_pit_loss(ctx, taught, targets, std::vector<int32_t>(speakers.size(), 1));
}

}  // namespace ds
