#include "kernels/rnn_attention/cpu_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rnn_attention/cpu_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE float total(Vec lanes) { return hn::GetLane(hn::SumOfLanes(kFloats, lanes)); }

HWY_INLINE void add_scaled(int64_t width, float scale, const float* x, float* y) {
  for (Cursor at(0, width); at.more(); at.advance()) at.store(hn::MulAdd(splat(scale), at.load(x), at.load(y)), y);
}

void dots(ConstMatrix frames, const float* vector, float* results) {
  for (int64_t t = 0; t < frames.rows; ++t) {
    Vec sum = splat(0);
    for (Cursor at(0, frames.cols); at.more(); at.advance())
      sum = hn::MulAdd(at.load(frames.row(t)), at.load(vector), sum);
    results[t] = total(sum);
  }
}

void weigh(ConstMatrix frames, const float* weights, float* sum) {
  for (int64_t t = 0; t < frames.rows; ++t) add_scaled(frames.cols, weights[t], frames.row(t), sum);
}

void spread(const float* weights, const float* vector, Matrix frames) {
  for (int64_t t = 0; t < frames.rows; ++t) add_scaled(frames.cols, weights[t], vector, frames.row(t));
}

void scores(ConstMatrix u, const float* vector, const float* gain, float* results) {
  for (int64_t t = 0; t < u.rows; ++t) {
    Vec sum = splat(0);
    for (Cursor at(0, u.cols); at.more(); at.advance())
      sum = hn::MulAdd(at.load(gain), tanh(at.load(u.row(t)) + at.load(vector)), sum);
    results[t] = total(sum);
  }
}

void score_gradient(int64_t width, const float* u, const float* vector, const float* gain, float dscore, float* du,
                    float* dkey, float* dvector, float* dgain) {
  // The tanh gets a loop of its own: short iterations overlap in the processor, and long ones do not.
  for (Cursor at(0, width); at.more(); at.advance()) at.store(tanh(at.load(u) + at.load(vector)), du);
  for (Cursor at(0, width); at.more(); at.advance()) {
    const Vec squashed = at.load(du);
    const Vec gradient = splat(dscore) * at.load(gain) * hn::NegMulAdd(squashed, squashed, splat(1));
    at.store(gradient, du);
    at.store(at.load(dkey) + gradient, dkey);
    at.store(at.load(dvector) + gradient, dvector);
    at.store(hn::MulAdd(splat(dscore), squashed, at.load(dgain)), dgain);
  }
}

QueryLoops target_loops() { return {dots, weigh, spread, scores, score_gradient}; }

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_loops);
QueryLoops query_loops() { return HWY_DYNAMIC_DISPATCH(target_loops)(); }

}  // namespace ds::kernels::cpu
#endif
