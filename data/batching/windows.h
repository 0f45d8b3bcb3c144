// A large corpus is not sorted and shuffled whole. It is dealt, in runs of neighbouring rows, into windows, and each
// window is batched by itself. So a plan takes little memory, and a shard is read in long stretches.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/batching/plan.h"
#include "data/corpus/corpus.h"

namespace ds::data {

// Without shards or a chosen size, a corpus of up to so many utterances is one window.
constexpr int64_t kMostRowsInOneWindow = 1'000'000;

// How often an epoch uses the utterances of each set, so that the sets have shares like `weights`: once for the set
// that needs it least, and more for the others.
std::vector<double> uses_for_weights(const CorpusSummary& summary, std::span<const double> weights);

// The windows are the same in every epoch, so that every epoch has as many batches.
class Windows {
 public:
  // With no `key`, the runs stay in order. `weights`, if any, are by set. Each window then has the sets in their
  // shares, and no utterance twice.
  Windows(const Corpus& corpus, const BatchOptions& options, std::optional<RandomKey> key,
          std::span<const double> weights = {});

  int64_t size() const { return (items_ + rows_ - 1) / rows_; }
  // Indices into the corpus, in rising order.
  std::vector<int64_t> operator[](int64_t window) const;
  // The bytes of the largest compressed block, if there are several windows.
  int64_t largest_block() const { return largest_block_; }

 private:
  // Runs in an order of their own, which is gone round until it has given `items`.
  struct Stratum {
    std::vector<uint32_t> firsts, ends;  // of each run: its first index, and the rows up to its end
    int64_t items = 0;

    int64_t rows() const { return ends.back(); }
    void append(int64_t from, int64_t to, std::vector<int64_t>& indices) const;
  };

  std::vector<int64_t> items_before(int64_t window) const;

  std::vector<Stratum> strata_;
  int64_t largest_block_ = 0;
  int64_t items_ = 0, rows_ = 1;  // in an epoch, and in a window
};

}  // namespace ds::data
