#pragma once

#include <string>

#include "common/options.h"
#include "engine/comm/communicator.h"

namespace ds {

// Throws the same error on every rank, with the rank and the setting, unless all were given the same.
void require_agreement(Communicator& ranks, const Settings& settings);

// "cuda:3, cuda:1 (NVIDIA H100) over NCCL", for all ranks.
std::string describe_devices(Communicator& ranks);

}  // namespace ds
