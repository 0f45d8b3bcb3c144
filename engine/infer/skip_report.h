#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/error.h"
#include "data/batching/batch.h"
#include "data/manifests/corpus.h"

namespace ds {

// Names each skipped or doubtful row of one corpus once, however many epochs meet it. It refers to that corpus's texts.
class SkipReport {
 public:
  // If `strict`, any skip is an error, raised once all that are known have been named.
  SkipReport(bool strict, Warn warn, const std::vector<data::Skipped>& already_named = {})
      : strict_(strict), warn_(std::move(warn)), skipped_(already_named.begin(), already_named.end()) {}

  void add(const std::vector<data::Skipped>& rows);
  void add(const data::Batch& batch);

  // In input order.
  const auto& skipped() const { return skipped_; }

 private:
  struct InputOrder {
    bool operator()(const data::Skipped& a, const data::Skipped& b) const {
      return a.utterance.position < b.utterance.position;
    }
  };

  bool strict_;
  Warn warn_;
  std::set<data::Skipped, InputOrder> skipped_;
  std::set<std::string> warnings_;
};

}  // namespace ds
