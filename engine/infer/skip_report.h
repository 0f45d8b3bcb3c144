#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/error.h"
#include "data/batching/batch.h"
#include "data/corpus/skip_limit.h"

namespace ds {

// Names each skipped or doubtful row of one corpus once, however many epochs meet it. It refers to that corpus's texts.
class SkipReport {
 public:
  // `role` names the corpus: "the training set". Its rows that were skipped before must be add()ed, unless they
  // are `already_named`.
  SkipReport(const data::SkipLimit& limit, std::string role, const data::Corpus& corpus, Warn warn,
             const std::vector<data::Skipped>& already_named = {})
      : limit_(limit),
        role_(std::move(role)),
        rows_(corpus.rows()),
        warn_(std::move(warn)),
        skipped_(already_named.begin(), already_named.end()) {}

  // Throws, once it has named them all, if the limit is passed or no row is left.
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

  data::SkipLimit limit_;
  std::string role_;
  int64_t rows_;
  Warn warn_;
  std::set<data::Skipped, InputOrder> skipped_;
  std::set<std::string> warnings_;
};

}  // namespace ds
