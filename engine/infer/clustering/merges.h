// Agglomerative clustering of pieces. The distance of two clusters is the mean cosine distance between their pieces,
// plus a penalty for the share of cases in which a window gave a piece of each to different outputs.
#pragma once

#include <vector>

#include "engine/infer/clustering/pieces.h"
#include "engine/infer/options/diarize_options.h"

namespace ds::clustering {

// The places of some pieces.
using Cluster = std::vector<int64_t>;

// Every merge, down to one cluster, so that any threshold can be tried without more work.
class Merges {
 public:
  // Of the clear_pieces(), or of an even sample of `most_pieces`: time and memory grow with the square of their number.
  Merges(const Segmentation& segmentation, std::span<const Piece> pieces, int64_t most_pieces = 4800);

  // All clusters, once the nearest two are no longer under the threshold.
  std::vector<Cluster> clusters_at(double threshold) const { return after(steps_under(threshold)); }
  // Those that are large enough to be speakers, or else the largest. To meet the bounds on their number, merging goes
  // on or stops sooner, and at last smaller clusters count.
  std::vector<Cluster> speakers(const ClusterOptions& options) const;

  // Cluster `absorbed` joins `kept`. Both are named for a place among the clustered pieces.
  struct Step {
    int32_t kept, absorbed;
    float distance;
  };

 private:
  int64_t steps_under(double threshold) const;
  std::vector<Cluster> after(int64_t steps) const;
  // For each number of steps, the clusters that then have at least `size` pieces.
  std::vector<int64_t> counts_of_at_least(int64_t size) const;

  std::vector<int64_t> clustered_;
  std::vector<Step> steps_;
};

}  // namespace ds::clustering
