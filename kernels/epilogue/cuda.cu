// The epilogue, with one warp to a piece of a row. Bound by memory bandwidth.
#include <cmath>
#include <vector>

#include "kernels/base/cuda/launch.cuh"
#include "kernels/base/cuda/sigmoid.cuh"
#include "kernels/epilogue/epilogue.h"

namespace ds::kernels {
namespace {

using namespace cuda;

constexpr int kPieceColumns = 512;

struct KeyedSequence {
  uint64_t key;
  int64_t first_row;
};

// An EpilogueRule on a matrix, as a kernel takes it.
struct EpiloguePlan {
  int64_t rows, cols;
  Activation activation;
  float scale, kept;
  uint32_t threshold;
  int sequence_count;  // 0 without dropout
  const KeyedSequence* sequences;

  __host__ __device__ int64_t pieces_of_row() const { return ceil_div(cols, kPieceColumns); }

  __device__ KeyedSequence sequence_at(int64_t row) const {
    if (sequence_count == 0) return {};
    int low = 0;
    for (int high = sequence_count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (sequences[middle].first_row <= row ? low : high) = middle;
    }
    return sequences[low];
  }

  // Calls visit(index, column, drop) for this thread's elements, where drop(value) applies dropout.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    for (const int64_t piece : warp_stride(rows * pieces_of_row())) {
      const int64_t row = piece / pieces_of_row(), first = piece % pieces_of_row() * kPieceColumns;
      const KeyedSequence sequence = sequence_at(row);
      const auto start = static_cast<uint32_t>((row - sequence.first_row) * cols + first);
      for (const int k : lane_stride(static_cast<int>(min(cols - first, int64_t{kPieceColumns})))) {
        const bool keeps = sequence_count == 0 || dropout_keeps(sequence.key, start + k, threshold);
        visit(row * cols + first + k, first + k, [&](float value) { return keeps ? value * kept : 0.0F; });
      }
    }
  }
};

__device__ float normal_distribution(float u) { return 0.5F * erfcf(-u * kRootOfHalf); }

__device__ float activated(Activation activation, float u) {
  if (activation == Activation::gelu) return u * normal_distribution(u);
  if (activation == Activation::silu) return u * sigmoid(u);
  return activation == Activation::relu && u < 0 ? 0.0F : u;
}

__device__ float times_slope(Activation activation, float u, float gradient) {
  if (activation == Activation::relu) return u > 0 ? gradient : 0.0F;
  if (activation == Activation::silu) return gradient * sigmoid(u) * (1 + u * (1 - sigmoid(u)));
  return gradient * (normal_distribution(u) + u * kNormalDensityAtZero * expf(-0.5F * u * u));
}

__global__ void apply_epilogue(EpiloguePlan plan, const float* x, const float* __restrict__ bias,
                               const float* __restrict__ residual, float* u, float* y) {
  plan.for_each([&](int64_t i, int64_t column, const auto& drop) {
    const float sum = bias != nullptr ? x[i] + bias[column] : x[i];
    if (u != nullptr) u[i] = sum;
    const float value = drop(activated(plan.activation, sum)) * plan.scale;
    y[i] = residual != nullptr ? residual[i] + value : value;
  });
}

__global__ void epilogue_gradient(EpiloguePlan plan, const float* __restrict__ u, const float* dy, float* du) {
  plan.for_each([&](int64_t i, int64_t /*column*/, const auto& drop) {
    const float gradient = drop(dy[i] * plan.scale);
    du[i] = plan.activation == Activation::none ? gradient : times_slope(plan.activation, u[i], gradient);
  });
}

template <class Kernel, class... Rest>
void launch_epilogue(CudaStream& stream, Kernel kernel, const EpilogueRule& rule, const Out& y, Rest... rest) {
  std::vector<KeyedSequence> sequences;
  for (int32_t s = 0; rule.rate > 0 && s < rule.layout->count(); ++s) {
    sequences.push_back({rule.keys[s], rule.layout->offset(s)});
  }
  const Buffer on_device = stream.upload_array<KeyedSequence>(sequences);
  const EpiloguePlan plan{.rows = y.rows,
                          .cols = y.cols,
                          .activation = rule.activation,
                          .scale = rule.scale,
                          .kept = 1 / (1 - rule.rate),
                          .threshold = dropout_threshold(rule.rate),
                          .sequence_count = static_cast<int>(sequences.size()),
                          .sequences = on_device.as<KeyedSequence>()};
  launch(stream, kernel, warp_per_row(plan.rows * plan.pieces_of_row()), plan, rest..., y.as<float>());
}

}  // namespace

void run(CudaStream& stream, const EpilogueForward& a) {
  launch_epilogue(stream, apply_epilogue, a.rule, a.y, a.x.as<float>(), a.bias.as<float>(), a.residual.as<float>(),
                  a.u.as<float>());
}

void run(CudaStream& stream, const EpilogueBackward& a) {
  launch_epilogue(stream, epilogue_gradient, a.rule, a.du, a.u.as<float>(), a.dy.as<float>());
}

}  // namespace ds::kernels
