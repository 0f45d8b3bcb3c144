// The rules that several peers' flags share.
#pragma once

#include <string>

#include "tools/cli/peers/peer.h"
#include "tools/cli/peers/use.h"

namespace ds::cli {

Rule same_as(const std::string& option);
// For a switch.
Rule sets(const std::string& option, const std::string& value);
Rule no_effect(const std::string& reason);
// Takes the values in `allowed`, which have spaces between, and says what to do about any other.
Rule only(const std::string& allowed, const std::string& advice);
Rule refused(const std::string& advice);

// A switch for the GPUs. `id_flag` names the flag that, if it is given, chooses among them.
Rule every_gpu(const std::string& id_flag, const std::string& remark = "");
Rule gpus_by_id();
// 0 or less is the CPU.
Rule gpus_by_count(const std::string& remark = "");
// Several of the peer's batches make one of ours, in as many passes.
Rule accumulates();
// A checkpoint to go on from. With any of `finetune_flags` on, only its weights are meant.
Rule continues_from(const std::string& finetune_flags = "");

// What the rules above are made of.
void use_gpus_by_id(Use& use);
void use_gpus_by_count(Use& use, const std::string& remark);

constexpr const char* kSeeReport = "metrics.jsonl and report.html in the save folder record the run";
constexpr const char* kFromModelFile = "the model file records it";

}  // namespace ds::cli
