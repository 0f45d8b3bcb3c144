// Spreads recordings over the devices, and hands their transcripts back in order.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "tools/client/engine_options.h"
#include "tools/transcribe/inputs.h"

namespace ds::cli {

using Group = std::span<const Input>;

// Runs of inputs that are each worth a call of the library.
std::vector<Group> groups_of(std::span<const Input> inputs);

// `work` gives a transcript for each input of a group, on a thread for each replica. `deliver` gets them one at a time.
// If either throws, all work ends and this throws.
void work_through(const std::vector<Group>& groups, const std::vector<Replica>& replicas,
                  const std::function<std::vector<dsengine::Transcript>(dsengine::Session&, Group)>& work,
                  const std::function<void(const Input&, const dsengine::Transcript&)>& deliver);

}  // namespace ds::cli
