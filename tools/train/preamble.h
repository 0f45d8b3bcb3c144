#pragma once

#include <memory>
#include <string>

#include "engine/train/origin.h"
#include "tools/cli/peers/invocation.h"

namespace ds::cli {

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

  std::string config_, arch_, finetune_from_;
  std::unique_ptr<Origin> origin_;
};

}  // namespace ds::cli
