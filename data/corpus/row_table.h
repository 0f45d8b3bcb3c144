#pragma once

#include <deque>
#include <set>
#include <vector>

#include "data/corpus/indexer.h"
#include "data/corpus/row_code.h"
#include "data/corpus/string_arena.h"

namespace ds::data {

// Every row that a corpus and its splits have, by position: those that were read, and then those that were made up.
class RowTable {
 public:
  void add(const SourceRows& source);
  // Copies the item's texts.
  void add(Utterance item);

  int64_t size() const { return read_ + std::ssize(made_up_); }
  StoredRow at(int64_t position) const;
  const std::set<const MappedFile*>& files() const { return files_; }

 private:
  struct Part {
    Blob bytes;
    int64_t rows = 0;
    std::string_view shard, lister;
    int32_t set = 0;
  };

  std::vector<Part> parts_;
  std::vector<int64_t> starts_;
  std::set<const MappedFile*> files_;
  int64_t read_ = 0;
  std::deque<Utterance> made_up_;
  StringArena strings_;
};

}  // namespace ds::data
