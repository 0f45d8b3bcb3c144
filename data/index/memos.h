// The saved results of passes over all the rows of a corpus, so that a later run need make none.
#pragma once

#include <atomic>

#include "data/index/index_folder.h"

namespace ds::data {

// Threads and processes may ask at once, and then only one computes.
class Memos {
 public:
  using Compute = std::function<void(const WriteBytes&)>;

  // `place` stands for where the rows are from, and `rows` for what they are. Memos of other rows there are removed.
  Memos(RandomKey place, RandomKey rows, Warn warn) : folder_(place / "memos"), rows_(rows), warn_(std::move(warn)) {}

  // What `compute` writes, now or in an earlier run. `key` must stand for all that this depends on. It may ask for
  // memos of other kinds. With `renews`, an earlier result is not used.
  Blob get(std::string_view kind, RandomKey key, const Compute& compute, bool renews = false) const;

  static Blob in_memory(const Compute& compute);

 private:
  IndexFolder folder_;
  RandomKey rows_;
  Warn warn_;
  mutable std::atomic<bool> can_save_ = true, has_named_damage_ = false;
};

}  // namespace ds::data
