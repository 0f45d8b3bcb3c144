// Where the value of a training option comes from. Each of these overrides those before it:
//   1. the option's own default
//   2. the architecture's
//   3. the replaced system's, in a command that was written for it
//   4. the model that is fine-tuned: its sizes, features, text rules and decoding
//   5. fine-tuning's, shared and then the architecture's
//   6. what follows from other options, such as the rate from the optimiser
//   7. what the run in the save folder took by default
//   8. recipes, in order
//   9. the command line
// The last two make an option given(), and no default replaces a given value.
#pragma once

#include <string>

#include "engine/train/save_folder/run_record.h"
#include "engine/train/tasks/task.h"
#include "tools/cli/peers/invocation.h"

namespace ds::cli {

// What the defaults depend on. The list binds all its options.
struct DefaultSources {
  const Invocation& invocation;
  const Architecture& architecture;
  const Task& task;
  const TrainSettings& settings;
  const Model* origin = nullptr;
};

// Steps 2 to 6, once the given options are set.
void apply_defaults(const DefaultSources& sources, OptionList& list);

// Step 7. Returns the options that it changed, as " --lr=0.1 --epochs=70".
std::string apply_defaults_of_run(const RunRecord& run, OptionList& list);

}  // namespace ds::cli
