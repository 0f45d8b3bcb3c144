// mma.sync.aligned.m16n8k16 and ldmatrix.x4, from the PTX manual's layouts. g and t are a lane's quotient and remainder
// by 4, r is a register, and h is its low or high half.
#include <array>
#include <bit>
#include <cstring>

#include "tests/cuda_sim/libraries/narrow_values.h"
#include "tests/cuda_sim/machine/grid.h"
#include "tests/cuda_sim/machine/machine.h"
#include "tests/cuda_sim/shim/instructions.h"

namespace ds::sim {
namespace {

struct HalfValues {
  std::array<float, 1 << 16> of_bits;

  HalfValues() {
    for (size_t bits = 0; bits < of_bits.size(); ++bits) of_bits[bits] = from_16_bits(bits, CUDA_R_16F);
  }
};

// Calls visit(that lane's operands, g, t) for each lane.
template <class Operands, class Visit>
void visit_lanes(const LaneOperands& lanes, const Visit& visit) {
  for (int lane = 0; lane < kWarpSize; ++lane) visit(*static_cast<const Operands*>(lanes[lane]), lane / 4, lane % 4);
}

template <class Operands>
int common_count(const LaneOperands& lanes) {
  const int count = static_cast<const Operands*>(lanes[0])->count;
  visit_lanes<Operands>(lanes, [&](const Operands& own, int /*g*/, int /*t*/) {
    if (own.count != count) fault("{}: lanes disagree on the length of a run of instructions", running_work_name());
  });
  return count;
}

template <bool kIsBf16>
void multiply_for_warp(const LaneOperands& lanes) {
  const float* halves = immortal<HalfValues>().of_bits.data();
  const auto value = [halves](uint32_t bits, int h) {
    const uint32_t part = bits >> 16 * h & 0xFFFF;
    return kIsBf16 ? std::bit_cast<float>(part << 16) : halves[part];
  };
  float a[16][16], b[16][8], product[16][8];
  visit_lanes<MatrixProducts>(lanes, [&](const MatrixProducts& own, int g, int t) {
    for (int r = 0; r < 4; ++r) {
      for (int h = 0; h < 2; ++h) a[g + 8 * (r % 2)][2 * t + h + 8 * (r / 2)] = value(own.a[r], h);
    }
  });
  const int count = common_count<MatrixProducts>(lanes);
  for (int i = 0; i < count; ++i) {
    visit_lanes<MatrixProducts>(lanes, [&](const MatrixProducts& own, int g, int t) {
      for (int r = 0; r < 2; ++r) {
        for (int h = 0; h < 2; ++h) b[2 * t + h + 8 * r][g] = value(own.b[2 * i + r], h);
      }
    });
    for (int row = 0; row < 16; ++row) {
      float sums[8] = {};
#pragma GCC unroll 16
      for (int k = 0; k < 16; ++k) {
#pragma GCC unroll 8
        for (int column = 0; column < 8; ++column) sums[column] += a[row][k] * b[k][column];
      }
      std::memcpy(product[row], sums, sizeof sums);
    }
    visit_lanes<MatrixProducts>(lanes, [&](const MatrixProducts& own, int g, int t) {
      for (int r = 0; r < 4; ++r) own.sums[i][r] += product[g + 8 * (r / 2)][2 * t + r % 2];
    });
  }
}

template <bool kTransposed>
void load_for_warp(const LaneOperands& lanes) {
  const int count = common_count<MatrixLoads>(lanes);
  for (int i = 0; i < count; ++i) {
    uint16_t matrices[4][8][8];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      std::memcpy(matrices[lane / 8][lane % 8], &static_cast<const MatrixLoads*>(lanes[lane])->rows[i], sizeof(uint4));
    }
    visit_lanes<MatrixLoads>(lanes, [&](const MatrixLoads& own, int g, int t) {
      for (int r = 0; r < 4; ++r) {
        const auto part = [&](int h) -> uint32_t {
          return kTransposed ? matrices[r][2 * t + h][g] : matrices[r][g][2 * t + h];
        };
        own.registers[i][r] = part(0) | part(1) << 16;
      }
    });
  }
}

}  // namespace

void multiply_matrices(MatrixProducts own, Site site) {
  require_ampere("mma", site);
  whole_warp_call(own.is_bf16 ? multiply_for_warp<true> : multiply_for_warp<false>, &own, site);
}

void deal_out_matrices(MatrixLoads own, Site site) {
  whole_warp_call(own.transposed ? load_for_warp<true> : load_for_warp<false>, &own, site);
}

}  // namespace ds::sim
