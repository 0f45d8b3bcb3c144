// Rows whose channels must not simply be averaged.
#pragma once

#include <cstdint>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds::data {

struct ChannelNotes {
  // Listens to up to `most_rows`, evenly spread, of the rows that have several channels and choose none.
  ChannelNotes(const Corpus& corpus, int64_t most_rows, int threads);

  void report(const Corpus& corpus, const Warn& warn) const;

  int64_t heard = 0;
  // Indices into the corpus.
  std::vector<int64_t> cancelling, separate;
};

}  // namespace ds::data
