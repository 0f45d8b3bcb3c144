#include "kernels/attention/cuda_rounds.h"

#include <algorithm>

namespace ds::kernels::cuda::tensor_cores {
namespace {

using Of = GradientJob::Of;

// More parts of dr give more blocks, and more rows to add up afterwards.
constexpr int32_t kMostDistanceParts = 8;

int32_t in_whole_tiles(int32_t rows) { return (rows + kTile - 1) / kTile * kTile; }

std::vector<Round> deal_out_tiles(const AttentionPattern& pattern, int64_t most_scores) {
  std::vector<Round> rounds;
  for (const AttentionTile& tile : tiles_of(pattern, pattern.queries)) {
    const int64_t scores = int64_t{kTile} * stored_keys(tile.keys);
    if (rounds.empty() || rounds.back().scores + scores > most_scores) rounds.emplace_back();
    Round& round = rounds.back();
    if (tile.first == 0 || round.tiles.empty()) {
      round.stretches.push_back({round.scores, tile.key_offset, tile.keys, tile.first, tile.first});
    }
    round.stretches.back().end = std::min(tile.first + kTile, tile.queries);
    round.tiles.push_back(tile);
    round.places.push_back(round.scores);
    round.scores += scores;
  }
  return rounds;
}

// Part i sums the i-th share of every round's stretches.
void add_distance_jobs(Rounds& plan, int32_t longest, int32_t centre) {
  const int32_t parts = std::min<int32_t>(kMostDistanceParts, std::ssize(plan.all[0].stretches));
  const int32_t reach = in_whole_tiles(longest);
  for (int32_t part = 0; part < parts; ++part) {
    for (int32_t first = -reach; first < reach; first += kTile, plan.waiting_rows += kTile) {
      for (int32_t d = first; d < first + kTile; ++d)
        plan.distance_rows.push_back(-longest < d && d < longest ? centre + d : -1);
      for (Round& round : plan.all) {
        const auto count = static_cast<int32_t>(round.stretches.size());
        const GradientJob job{Of::r,
                              first,
                              part * count / parts,
                              (part + 1) * count / parts,
                              &round == plan.all.data() ? -1 : plan.waiting_rows,
                              plan.waiting_rows};
        if (job.first_stretch < job.end_stretch) round.jobs.push_back(job);
      }
    }
  }
}

// The dk and dv of a sequence that spans rounds wait in the newest rows.
void add_frame_jobs(Rounds& plan, Round& round, int32_t index) {
  const Stretch& stretch = round.stretches[index];
  const bool resumes = stretch.begin > 0, leaves = stretch.end < stretch.length;
  const int32_t own_rows = 2 * in_whole_tiles(stretch.length);
  if (leaves && !resumes) plan.waiting_rows += own_rows;
  int32_t row = plan.waiting_rows - own_rows;
  for (const Of of : {Of::k, Of::v}) {
    for (int32_t first = 0; first < stretch.length; first += kTile, row += kTile) {
      round.jobs.push_back({of, first, index, index + 1, resumes ? row : -1, leaves ? row : -1});
    }
  }
  for (const Of of : {Of::q, Of::p}) {
    for (int32_t first = stretch.begin; first < stretch.end; first += kTile)
      round.jobs.push_back({of, first, index, index + 1});
  }
}

}  // namespace

Rounds plan_rounds(const AttentionPattern& pattern, int32_t centre, int64_t most_scores) {
  Rounds plan{deal_out_tiles(pattern, most_scores)};
  if (plan.all.empty()) return plan;
  add_distance_jobs(plan, pattern.keys.longest(), centre);
  for (Round& round : plan.all) {
    for (int32_t index = 0; index < std::ssize(round.stretches); ++index) add_frame_jobs(plan, round, index);
  }
  return plan;
}

}  // namespace ds::kernels::cuda::tensor_cores
