#include "tools/cli/peers/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "common/strings.h"

namespace ds::cli {
namespace {

constexpr int64_t kMostGpus = 256;

// The save folder of ours that a file lies in, if any.
std::optional<std::filesystem::path> run_folder_of(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  std::error_code unreachable;
  return std::filesystem::exists(folder / "run.json", unreachable) ? std::optional(folder) : std::nullopt;
}

}  // namespace

Rule same_as(const std::string& option) {
  return {"`--" + option + '`', [option](Use& use) { use.set(option, use.values()); }};
}

Rule sets(const std::string& option, const std::string& value) {
  return {fmt::format("`--{} {}`", option, value), [option, value](Use& use) {
            if (use.is_on()) use.set(option, value);
          }};
}

Rule no_effect(const std::string& reason) {
  return {"No effect: " + reason, [reason](Use& use) { use.notice("has no effect: " + reason); }};
}

Rule only(const std::string& allowed, const std::string& advice) {
  return {fmt::format("Only `{}`; {}", fmt::join(split(allowed, ' '), "`, `"), advice), [allowed, advice](Use& use) {
            const std::string lowered = ascii_lower(allowed);
            const std::vector<std::string_view> values = split(lowered, ' ');
            if (std::count(values.begin(), values.end(), ascii_lower(use.text())) == 0)
              use.refuse("is not supported; " + advice);
          }};
}

Rule refused(const std::string& advice) {
  return {"Refused; " + advice, [advice](Use& use) {
            if (ascii_lower(use.text()) != "false") use.refuse("is not supported; " + advice);
          }};
}

Rule every_gpu(const std::string& id_flag, const std::string& remark) {
  return {"`--devices cuda`, which is every GPU", [id_flag, remark](Use& use) {
            if (!use.is_on()) {
              use.set("devices", "cpu");
            } else if (!use.other(id_flag)) {
              use.set("devices", "cuda");
            }
            if (use.is_on() && !remark.empty()) use.notice(remark);
          }};
}

void use_gpus_by_id(Use& use) { use.set("devices", fmt::format("cuda:{}", fmt::join(use.items(), ",cuda:"))); }

void use_gpus_by_count(Use& use, const std::string& remark) {
  const int64_t count = use.count();
  if (count > kMostGpus) use.refuse(fmt::format("is over the limit of {} devices", kMostGpus));
  std::string devices = count > 0 ? "cuda:0" : "cpu";
  for (int64_t gpu = 1; gpu < count; ++gpu) devices += fmt::format(",cuda:{}", gpu);
  use.set("devices", devices);
  if (count > 1 && !remark.empty()) use.notice(remark);
}

Rule gpus_by_id() { return {"`--devices cuda:A,cuda:B`", use_gpus_by_id}; }

Rule gpus_by_count(const std::string& remark) {
  return {"`--devices` with the first so many GPUs, or for none the CPU",
          [remark](Use& use) { use_gpus_by_count(use, remark); }};
}

Rule accumulates() {
  return {"`--micro-batches`, with a batch that many times as large", [](Use& use) {
            use.set("micro-batches", use.text());
            const int64_t passes = use.count();
            if (passes == 1) return;
            for (const char* limit : {"batch-size", "batch-bins", "batch-frames-in", "batch-frames-out",
                                      "batch-frames-inout", "batch-seconds"}) {
              use.adjust(limit, [passes](const std::string& size) {
                return fmt::format("{}", std::stod(size) * static_cast<double>(passes));
              });
            }
            use.notice(fmt::format("makes each batch {0} times as large, and takes it in {0} passes", passes));
          }};
}

Rule continues_from(const std::string& finetune_flags) {
  return {"`--finetune-from`, so only the weights carry over. A run of ours resumes by itself",
          [finetune_flags](Use& use) {
            const std::vector<std::string_view> flags = split(finetune_flags, ' ');
            const bool only_weights = std::any_of(flags.begin(), flags.end(), [&](std::string_view flag) {
              return ascii_lower(use.other(flag).value_or("")) == "true";
            });
            if (const auto folder = run_folder_of(use.text()); folder && !only_weights) {
              use.set_default("save-folder", folder->string());
              const auto is_that_folder = [folder](const std::string& chosen) {
                std::error_code absent;
                return std::filesystem::equivalent(*folder, chosen, absent);
              };
              use.require("save-folder", is_that_folder,
                          fmt::format("is of a run that resumes only in its own folder, {}. To start another run from "
                                      "its weights, give --finetune-from instead",
                                      folder->string()));
              use.notice("resumes that run from its latest checkpoint");
              return;
            }
            use.set("finetune-from", use.text());
            if (!only_weights) use.notice("gives only the weights: the optimiser and the epoch count start anew");
          }};
}

}  // namespace ds::cli
