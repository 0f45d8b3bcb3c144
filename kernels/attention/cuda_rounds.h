// The plan of relative attention's backward pass on tensor cores. In each round one kernel stores P * M and dS for some
// queries, and another multiplies them into the five gradients. Most batches take one round.
#pragma once

#include <vector>

#include "kernels/attention/cuda_problem.h"

namespace ds::kernels::cuda::tensor_cores {

constexpr int kTermsInStep = 32;

// A sequence's rows of scores have this many keys when stored.
DS_HOST_DEVICE constexpr int32_t stored_keys(int32_t length) {
  return (length + kTermsInStep - 1) / kTermsInStep * kTermsInStep;
}

// Whole tiles of one sequence's queries.
struct Stretch {
  int64_t place;           // where their scores begin, among those that the round stores for a head
  int32_t offset, length;  // of the sequence
  int32_t begin, end;
};

// A block's work: a tile of rows of one gradient, summed over some stretches.
struct GradientJob {
  enum class Of : int32_t { q, p, k, v, r };

  Of of;
  int32_t first;  // a query, a key or a distance
  int32_t first_stretch, end_stretch;
  // Where a sum waits in f32 until it is complete: the first of kTile rows that this job adds to its own sum, and of
  // those that it writes in place of the gradient. Either may be -1.
  int32_t resumes = -1, leaves = -1;
};

struct Round {
  std::vector<AttentionTile> tiles;
  std::vector<int64_t> places;  // of each tile's scores
  std::vector<Stretch> stretches;
  std::vector<GradientJob> jobs;
  int64_t scores = 0;  // for a head
};

struct Rounds {
  std::vector<Round> all;
  int32_t waiting_rows = 0;
  // The first of the waiting rows are parts of dr, each summed over a few sequences. These are their rows in r, or -1.
  std::vector<int32_t> distance_rows;
};

// Each round has at most `most_scores` for a head, or else a single tile.
Rounds plan_rounds(const AttentionPattern& pattern, int32_t centre, int64_t most_scores);

}  // namespace ds::kernels::cuda::tensor_cores
