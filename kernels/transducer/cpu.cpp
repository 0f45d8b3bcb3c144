#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/transducer/lattice.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transducer/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void score_nodes(const NodeScores& a, Range rows) {
  const int32_t classes = a.outputs.classes;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float* logits = matrix_of(a.logits).row(row);
    Vec largest = splat(kImpossible), sum = splat(0);
    for (Cursor at(0, classes); at.more(); at.advance()) largest = hn::Max(largest, at.load(logits, kImpossible));
    largest = hn::MaxOfLanes(kFloats, largest);
    for (Cursor at(0, classes); at.more(); at.advance()) sum += fading_exp(at.load(logits, kImpossible) - largest);
    float* scores = matrix_of(a.scores).row(row);
    scores[kWhole] = hn::GetLane(largest) + std::log(hn::GetLane(hn::SumOfLanes(kFloats, sum)));
    finish_node_scores(a.outputs, logits, a.labels[row], scores);
  }
}

void differentiate_nodes(const NodeGradient& a, Range rows) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const float *scores = matrix_of(a.scores).row(a.nodes[row]), *shares = matrix_of(a.shares).row(a.nodes[row]);
    float* logits = matrix_of(a.logits).row(row);
    const float dloss = a.dlosses.as<float>()[a.sequences[row]];
    const Vec whole = splat(scores[kWhole]), factor = splat(dloss * shares[kWhole]);
    for (Cursor at(0, a.outputs.classes); at.more(); at.advance())
      at.store(factor * exp(at.load(logits) - whole), logits);
    finish_node_gradient(a.outputs, scores, shares, a.labels[row], dloss, logits);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(score_nodes);
HWY_EXPORT(differentiate_nodes);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const NodeScores& a) {
  stream.parallel_ranges(a.logits.rows, a.logits.cols, [&](Range rows) { HWY_DYNAMIC_DISPATCH(score_nodes)(a, rows); });
}

void run(CpuStream& stream, const NodeGradient& a) {
  stream.parallel_ranges(a.logits.rows, a.logits.cols, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(differentiate_nodes)(a, rows);
  });
}

void run(CpuStream& stream, const LatticeSums& a) {
  const Buffer alpha = stream.allocate_array<double>(a.nodes.total());
  const Buffer beta = stream.allocate_array<double>(a.nodes.total());
  stream.parallel_for(a.nodes.count(), [&](int64_t task) {
    const int32_t s = a.nodes.longest_first()[task];
    const int64_t first = a.nodes.offset(s);
    const NodeLattice lattice{a.rules,
                              a.frames.length(s),
                              a.labels.length(s),
                              a.as_rnnt[s] != 0,
                              matrix_of(a.scores).row(first),
                              alpha.as<double>() + first,
                              beta.as<double>() + first};
    for (int32_t t = lattice.frames - 1; t >= 0; --t) {
      for (int32_t u = lattice.labels; u >= 0; --u) lattice.set_beta(t, u);
    }
    a.losses.as<float>()[s] = lattice.loss();
    for (int32_t t = 0; a.shares.given() && t < lattice.frames; ++t) {
      for (int32_t u = 0; u <= lattice.labels; ++u) {
        lattice.set_alpha(t, u);
        lattice.set_shares(t, u, matrix_of(a.shares).row(first));
      }
    }
  });
}

}  // namespace ds::kernels
#endif
