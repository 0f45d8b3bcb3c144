#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace ds::data {

// Keeps in memory the part of each utterance's loading that is the same in every epoch. Once it is full it takes no
// more: an epoch uses every utterance once, so none is worth another's place. Threads may share it.
class FeatureCache {
 public:
  struct Entry {
    std::vector<float> values;
    bool is_silent = false;
  };

  explicit FeatureCache(int64_t bytes) : capacity_(bytes) {}

  // Null if it does not hold that utterance.
  std::shared_ptr<const Entry> find(int64_t index) const;
  void offer(int64_t index, const Entry& entry);
  // What it will yet take, if the entries of all utterances have so many bytes.
  int64_t growth(int64_t all_bytes) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<int64_t, std::shared_ptr<const Entry>> entries_;
  int64_t capacity_, held_ = 0;
};

}  // namespace ds::data
