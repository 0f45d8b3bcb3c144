// Utterances as compact bytes, which can be read in any order where they lie.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "data/corpus/utterance.h"

namespace ds::data {

// All of an utterance but its position and its set.
struct StoredRow {
  Utterance utterance;
  bool id_is_path = false;  // so its last part will do, unless another row has that too
};

inline std::string_view last_part_of(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

class RowEncoder {
 public:
  void add(const StoredRow& row);
  int64_t size() const { return std::ssize(offsets_); }
  std::string finish();

 private:
  void put(uint64_t number);
  void put(std::string_view text, bool may_repeat);

  std::string bytes_;
  std::vector<uint64_t> offsets_;
  std::unordered_map<std::string, uint64_t> earlier_;  // where the texts that may repeat were first put
};

// `bytes` are those of finish(), for so many `rows`.
StoredRow decode_row(std::string_view bytes, int64_t rows, int64_t index);

}  // namespace ds::data
