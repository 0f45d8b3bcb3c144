#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "engine/train/origin.h"
#include "tools/cli/peers/invocation.h"

namespace ds::cli {

// For a --model-path that may be empty.
std::string default_save_folder(const std::filesystem::path& model_path);

// The options that decide which other options there are.
class Preamble {
 public:
  explicit Preamble(const Invocation& invocation);

  const std::string& arch() const { return arch_; }
  Origin* origin() const { return origin_.get(); }

  void describe(OptionList& list);
  // For a --finetune-from that a peer's flag has set since.
  void open_late_origin();

 private:
  void open_origin();
  void require_same_architecture() const;

  std::string config_, arch_, finetune_from_, save_folder_;
  std::unique_ptr<Origin> origin_;
};

}  // namespace ds::cli
