// How a recurrence's steps are shared among threads. Step s is frame s of each sequence that is long enough, counted
// from the end in the second direction. Sequences are ranked by falling length, so those of a step are the first ranks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/rnn/rnn.h"

namespace ds::kernels::cpu {

// A task's part of one step.
struct StepPart {
  int direction;
  int64_t step;
  Range ranks, units;

  // Calls work(gate, some of the units) until all are covered, for weights that have `like`'s layout in each gate.
  // Every other step goes backwards, and so starts with the weights that the second-level cache still holds.
  template <class Work>
  void sweep(int64_t gates, const Packed& like, const Work& work) const {
    constexpr int64_t kPieceWords = 100'000, kWidestTile = 128;
    const int64_t piece_units =
        round_up(ceil_div(kPieceWords, panel_words(like.precision(), like.depth())), kWidestTile);
    const int64_t pieces = ceil_div(units.size(), piece_units), count = gates * pieces;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = step % 2 == 0 ? i : count - 1 - i;
      work(index / pieces, (Range{0, piece_units} + units.begin + index % pieces * piece_units) & units);
    }
  }
};

class RnnSchedule {
 public:
  RnnSchedule(const RnnShape& shape, const Layout& layout)
      : shape_(shape), layout_(layout), active_(layout.longest() + 1) {
    for (const int32_t length : layout.lengths()) {
      if (length > 0) ++active_[length - 1];
    }
    for (int64_t step = layout.longest() - 1; step >= 0; --step) active_[step] += active_[step + 1];
  }

  // The ranks that have this step; none for the step after the last.
  Range active(int64_t step) const { return {0, active_[step]}; }

  int64_t frame(const StepPart& part, int64_t rank) const {
    const int32_t sequence = layout_.longest_first()[rank];
    return layout_.offset(sequence) + (part.direction == 0 ? part.step : layout_.length(sequence) - 1 - part.step);
  }

  // Calls work(part) on parts that cover every step. A sequence's step is complete before its next one starts.
  template <class Work>
  void run(CpuStream& stream, bool last_step_first, const Work& work) const {
    const int64_t steps = layout_.longest(), team = ceil_div(stream.threads(), shape_.directions);
    const auto step_at = [&](int64_t turn) { return last_step_first ? steps - 1 - turn : turn; };
    const Range all_units = {0, shape_.hidden};

    // Large weights are divided, so that each thread streams its own part, at the price of meeting after every step.
    // The largest go one direction at a time, which halves what the caches must hold.
    const int64_t weights = int64_t{shape_.gates()} * shape_.hidden * shape_.hidden;
    const bool in_turn = weights / stream.threads() >= kCachedWeights;
    const int together = in_turn ? 1 : shape_.directions;
    const int64_t pieces = in_turn ? stream.threads() : std::min(team, weights / kTaskWeights);
    const Split units = Split::into(all_units, pieces, micro_kernel().cols);
    if (units.count() > 1) {
      for (int first = 0; first < shape_.directions; first += together) {
        for (int64_t turn = 0; turn < steps; ++turn) {
          const int64_t step = step_at(turn);
          stream.parallel_for(together * units.count(), [&](int64_t task) {
            work({first + static_cast<int>(task / units.count()), step, active(step), units[task % units.count()]});
          });
        }
      }
      return;
    }

    // Otherwise a thread takes some sequences through all their steps and meets nobody.
    const Split ranks = Split::into(active(0), team);
    stream.parallel_for(shape_.directions * ranks.count(), [&](int64_t task) {
      for (int64_t turn = 0; turn < steps; ++turn) {
        const int64_t step = step_at(turn);
        const Range mine = ranks[task % ranks.count()] & active(step);
        if (mine.size() > 0) work({static_cast<int>(task / ranks.count()), step, mine, all_units});
      }
    });
  }

 private:
  static constexpr int64_t kTaskWeights = 80'000;     // several microseconds of streaming
  static constexpr int64_t kCachedWeights = 250'000;  // about a second-level cache

  RnnShape shape_;
  const Layout& layout_;
  std::vector<int32_t> active_;
};

}  // namespace ds::kernels::cpu
