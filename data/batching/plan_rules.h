// ESPnet's rules, which size a batch by the frames and labels of its items.
#pragma once

#include "data/batching/plan.h"

namespace ds::data {

// In rising order of precedence.
enum class BatchRule { count, count_by_length, frames, bins, seconds };

BatchRule rule_of(const BatchOptions& options);
bool is_espnet_rule(BatchRule rule);

// ESPnet's own batches, shortest first. Throws UsageError if `sizes` lacks what the rule counts.
Plan plan_as_espnet(const ItemSizes& sizes, const BatchOptions& options);

}  // namespace ds::data
