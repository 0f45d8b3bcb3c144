#include "kernels/attention/cuda_problem.h"

#include "kernels/base/cuda/batch_tables.h"

namespace ds::kernels::cuda {

AttentionTile tile_at(const AttentionPattern& pattern, int32_t sequence, int32_t first) {
  const Layout &queries = pattern.queries, &keys = pattern.keys;
  return {sequence, queries.offset(sequence), queries.length(sequence), keys.offset(sequence), keys.length(sequence),
          first};
}

std::vector<AttentionTile> tiles_of(const AttentionPattern& pattern, const Layout& owned) {
  std::vector<AttentionTile> tiles;
  for (const int32_t s : owned.longest_first()) {
    for (int32_t first = 0; first < owned.length(s); first += kTile) tiles.push_back(tile_at(pattern, s, first));
  }
  return tiles;
}

AttentionProblem problem_on_device(CudaStream& stream, const StoredOperands& a, const AttentionPattern& pattern,
                                   std::span<const AttentionTile> tiles) {
  const Table mask_keys = pattern.dropout > 0 ? mask_key_table(stream, pattern.mask_keys, a.heads) : Table();
  return {.a = a,
          .tiles = stream.table(tiles).as<AttentionTile>(),
          .mask_keys = mask_keys.as<uint64_t>(),
          .total_queries = pattern.queries.total(),
          .scale = a.scale(),
          .dropout = pattern.dropout,
          .causal = pattern.causal};
}

}  // namespace ds::kernels::cuda
