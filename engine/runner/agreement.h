#pragma once

#include <string>

#include "common/options.h"
#include "data/manifests/corpus.h"
#include "engine/comm/communicator.h"

namespace ds {

// Throws the same error on every rank, with the rank and the setting, unless all were given the same.
void require_agreement(Communicator& ranks, const Settings& settings);

// "948 utterances with hash 9f0c...", as a setting.
std::string describe_contents(const data::Corpus& corpus);
// Likewise of what its files hold, after Corpus::hash_contents().
std::string describe_audio(const data::Corpus& corpus);

// "cuda:3, cuda:1 (NVIDIA H100) over NCCL", for all ranks.
std::string describe_devices(Communicator& ranks);

}  // namespace ds
