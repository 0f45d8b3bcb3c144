#pragma once

#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds::data {

class Block;

// Reads the members of shards that are about to be used, in the order in which they lie, so that the disk sees long
// sequential runs however the batches are shuffled. Plain ones go to the system's cache, and compressed blocks are
// unpacked and held for as long as this lasts. It changes no result, and leaves any fault to whoever loads the row.
class ReadAhead {
 public:
  struct Stretch {
    std::string_view shard;
    Member bytes;  // for a block, its first member that is needed
  };

  // What it reads for these utterances, in order.
  static std::vector<Stretch> stretches_of(const Corpus& corpus, std::vector<int64_t> indices);

  ReadAhead(const Corpus& corpus, std::vector<int64_t> indices);

 private:
  std::vector<std::shared_ptr<Block>> blocks_;
  std::jthread reader_;
};

}  // namespace ds::data
