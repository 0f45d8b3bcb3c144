// CTC. A target of U labels has 2U + 1 states: a blank, then each label and a blank after it. One block sweeps a
// sequence's lattice forwards (alpha) while another sweeps it backwards (beta), each bound by one barrier per frame.
// The lattices are in global memory, so a target may have any length. They hold f64 logarithms, because an f32 near
// -10,000 is only good to 0.001; exp and log see small differences alone, and stay in f32.
#include <cmath>
#include <unordered_map>
#include <vector>

#include "kernels/base/cuda/reduce.cuh"
#include "kernels/ctc/ctc.h"

namespace ds::kernels {
namespace {

using namespace cuda;

constexpr double kNever = -HUGE_VAL;  // ln 0
constexpr int kMostSweepThreads = 512;

struct Sequence {
  int32_t first_frame, frames, first_label, labels;
  int64_t first_cell;

  __host__ __device__ int states() const { return 2 * labels + 1; }
};

// Chains the places at which a target uses one class, so that one thread can sum them in order.
struct Repeat {
  int32_t next;  // -1 after the last
  int32_t is_first;
};

struct Lattices {
  const Sequence* sequences;
  const int32_t* labels;
  const float* log_probs;
  int classes, blank;
  bool whole;              // else only the last two frames of alpha are kept
  double *alpha, *beta;    // [frames, states] of each sequence; both include the frame's own log-probability
  double* log_likelihood;  // [sequences]

  __device__ int class_of(const Sequence& q, int state) const {
    return state % 2 == 0 ? blank : labels[q.first_label + state / 2];
  }
  __device__ float log_prob(const Sequence& q, int t, int k) const {
    return log_probs[int64_t{q.first_frame + t} * classes + k];
  }
  __device__ int64_t row(const Sequence& q, int t) const {
    return q.first_cell + int64_t{whole ? t : t % 2} * q.states();
  }
};

// ln(e^a + e^b + e^c), keeping any NaN.
__device__ double log_add(double a, double b, double c) {
  const double largest = fmax(a, fmax(b, c));
  if (largest == kNever) return a + b + c;
  const auto share = [largest](double x) { return expf(static_cast<float>(x - largest)); };
  return largest + logf(share(a) + share(b) + share(c));
}

// Beta is alpha with time and the target both reversed.
__global__ __launch_bounds__(kMostSweepThreads) void sweep(Lattices l, float* losses) {
  const Sequence q = l.sequences[blockIdx.x];
  const bool forwards = blockIdx.y == 0;
  const int step = forwards ? 1 : -1;
  double* cells = forwards ? l.alpha : l.beta;
  for (int done = 0; done < q.frames; ++done) {
    const int t = forwards ? done : q.frames - 1 - done;
    for (const int rank : block_stride(q.states())) {
      const int s = forwards ? rank : q.states() - 1 - rank;
      const int k = l.class_of(q, s);
      const float emission = l.log_prob(q, t, k);
      double arriving = rank < 2 ? 0 : kNever;
      if (done > 0) {
        const double* before = cells + l.row(q, t - step);
        const bool may_skip = rank >= 2 && l.class_of(q, s - 2 * step) != k;
        arriving = log_add(before[s], rank >= 1 ? before[s - step] : kNever, may_skip ? before[s - 2 * step] : kNever);
      }
      cells[l.row(q, t) + s] = arriving + emission;
    }
    __syncthreads();
  }
  if (!forwards || threadIdx.x != 0) return;
  double total = q.labels == 0 ? 0 : kNever;
  if (q.frames > 0) {
    const double* last = cells + l.row(q, q.frames - 1) + q.states() - 1;
    total = log_add(last[0], q.labels > 0 ? last[-1] : kNever, kNever);
  }
  l.log_likelihood[blockIdx.x] = total;
  losses[blockIdx.x] = static_cast<float>(0 - total);
}

// A warp takes a frame, and writes the classes that its target uses into a row of zeros.
__global__ void occupancy_gradient(int64_t frames, Lattices l, const int32_t* __restrict__ sequence_of,
                                   const Repeat* __restrict__ repeats, const float* __restrict__ dlosses, float* out) {
  for (const int64_t frame : warp_stride(frames)) {
    const Sequence q = l.sequences[sequence_of[frame]];
    const double total = l.log_likelihood[sequence_of[frame]];
    if (total == kNever) continue;
    const float scale = -dlosses[sequence_of[frame]];
    const int t = static_cast<int>(frame - q.first_frame);
    const auto occupancy = [&](int s, int k) {
      const double both = l.alpha[l.row(q, t) + s] + l.beta[l.row(q, t) + s];
      return both == kNever ? 0.0F : expf(static_cast<float>(both - l.log_prob(q, t, k) - total));
    };

    float blanks = 0;
    for (const int u : lane_stride(q.labels + 1)) blanks += occupancy(2 * u, l.blank);
    blanks = warp_sum(blanks);
    if (lane() == 0) out[frame * l.classes + l.blank] = scale * blanks;

    for (const int first : lane_stride(q.labels)) {
      if (!repeats[q.first_label + first].is_first) continue;
      const int k = l.labels[q.first_label + first];
      float sum = 0;
      for (int u = first; u >= 0; u = repeats[q.first_label + u].next) sum += occupancy(2 * u + 1, k);
      out[frame * l.classes + k] = scale * sum;
    }
  }
}

struct CtcState : SavedState {
  Table sequences, labels;
  Buffer alpha, beta, log_likelihood;

  Lattices lattices(const In& log_probs, int32_t blank, bool whole) const {
    return {sequences.as<Sequence>(),
            labels.as<int32_t>(),
            log_probs.as<float>(),
            static_cast<int>(log_probs.cols),
            blank,
            whole,
            alpha.as<double>(),
            beta.as<double>(),
            log_likelihood.as<double>()};
  }
};

std::vector<Repeat> chain_repeats(const CtcTargets& targets) {
  std::vector<Repeat> repeats(targets.labels.size());
  std::unordered_map<int32_t, int32_t> latest;
  for (int32_t s = 0; s < targets.layout.count(); ++s) {
    const int32_t first = targets.layout.offset(s);
    latest.clear();
    for (int32_t u = 0; u < targets.layout.length(s); ++u) {
      const auto [place, is_first] = latest.try_emplace(targets.labels[first + u], u);
      repeats[first + u] = {-1, is_first};
      if (!is_first) repeats[first + std::exchange(place->second, u)].next = u;
    }
  }
  return repeats;
}

}  // namespace

void run(CudaStream& stream, const CtcForward& a) {
  const bool training = a.saved != nullptr;
  std::vector<Sequence> sequences;
  int64_t cells = 0;
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    sequences.push_back(
        {a.layout.offset(s), a.layout.length(s), a.targets.layout.offset(s), a.targets.layout.length(s), cells});
    cells += int64_t{training ? a.layout.length(s) : 2} * sequences.back().states();
  }
  auto state = std::make_unique<CtcState>();
  state->sequences = stream.table<Sequence>(sequences);
  state->labels = stream.table(a.targets.labels);
  state->alpha = stream.allocate_array<double>(cells);
  state->beta = stream.allocate_array<double>(training ? cells : 0);
  state->log_likelihood = stream.allocate_array<double>(a.layout.count());

  const int64_t warps = ceil_div(2 * int64_t{a.targets.layout.longest()} + 1, kWarp);
  const Grid grid{.blocks = dim3(a.layout.count(), training ? 2 : 1),
                  .threads = static_cast<unsigned>(std::min<int64_t>(warps * kWarp, kMostSweepThreads))};
  launch(stream, sweep, grid, state->lattices(a.log_probs, a.targets.blank, training), a.losses.as<float>());
  if (training) *a.saved = std::move(state);
}

void run(CudaStream& stream, const CtcBackward& a) {
  std::vector<int32_t> owners;
  for (int32_t s = 0; s < a.layout.count(); ++s) owners.insert(owners.end(), a.layout.length(s), s);
  const Table sequence_of = stream.table<int32_t>(owners);
  const Table repeats = stream.table<Repeat>(chain_repeats(a.targets));
  stream.zero(a.dlog_probs.data, a.dlog_probs.size() * sizeof(float));
  launch(stream, occupancy_gradient, warp_per_row(a.layout.total()), a.layout.total(),
         static_cast<const CtcState&>(*a.saved).lattices(a.log_probs, a.targets.blank, /*whole=*/true),
         sequence_of.as<int32_t>(), repeats.as<Repeat>(), a.dlosses.as<float>(), a.dlog_probs.as<float>());
}

}  // namespace ds::kernels
