// This folder alone knows the run records of earlier releases. A migrated run keeps all the settings that it had. One
// that began in format 1 also keeps the form of its scores, as `scoring`, and the rows that it held out, as `split`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/train/run/description.h"

namespace ds {

// Rewrites a run.json of format 1 or 2 as one of format 3, and leaves any other as it is. The split, and the hashes
// that were computed in another way, need the `inputs`: the first is left out without them, and the others stay as they
// are. Throws for what is no record.
void migrate_record(nlohmann::json& record, const RunInputs& inputs);

}  // namespace ds
