// What the host tells attention's kernels. A block takes one tile of a list (grid x) for one head (y).
#pragma once

#include <span>
#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/base/cuda/stream.h"

namespace ds::kernels::cuda {

constexpr int kTile = 64;

struct AttentionTile {
  int32_t sequence;
  int32_t query_offset, queries, key_offset, keys;  // of the sequence
  int32_t first;                                    // owned row in the sequence, or a diagonal's key less its query
};

AttentionTile tile_at(const AttentionPattern& pattern, int32_t sequence, int32_t first);
// `owned` is the pattern's queries or its keys. The longest sequences come first.
std::vector<AttentionTile> tiles_of(const AttentionPattern& pattern, const Layout& owned);

struct AttentionProblem {
  StoredOperands a;
  const AttentionTile* tiles;
  const uint64_t* mask_keys;  // [sequences, heads]; null without dropout
  int64_t total_queries;
  float scale, dropout;
  bool causal;

  DS_HOST_DEVICE AttentionMask mask(const AttentionTile& tile, int head) const {
    return {mask_keys != nullptr ? mask_keys[tile.sequence * a.heads + head] : 0, tile.queries, dropout};
  }
};

// For a launch that comes before the stream's next wait.
AttentionProblem problem_on_device(CudaStream& stream, const StoredOperands& a, const AttentionPattern& pattern,
                                   std::span<const AttentionTile> tiles);

}  // namespace ds::kernels::cuda
