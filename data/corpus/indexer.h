// Brings the rows of shards and manifests into memory: from the saved index where that is current, and else by reading
// them, and saving what was read.
#pragma once

#include <vector>

#include "common/random.h"
#include "data/corpus/part_maker.h"
#include "data/index/blob.h"

namespace ds::data {

struct SourceRows {
  struct Part {
    Blob rows;
    uint64_t checksum = 0;
    PartFacts facts;
  };

  Source source;
  int32_t set = 0;
  std::vector<Part> parts;
  bool is_saved = false;
};

// Fills in the parts of each. Throws only for a manifest that cannot be read at all.
void index_sources(std::vector<SourceRows>& sources, const CorpusOptions& options, const Warn& warn);

// Of the options that change rows.
RandomKey key_of(const CorpusOptions& options, bool of_shard);

}  // namespace ds::data
