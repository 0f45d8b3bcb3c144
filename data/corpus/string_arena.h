#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>

namespace ds::data {

// Holds many small strings end to end, at addresses that never change.
class StringArena {
 public:
  std::string_view keep(std::string_view text) {
    constexpr size_t kBlockBytes = 1 << 16;
    if (blocks_.empty() || blocks_.back().size() + text.size() > blocks_.back().capacity()) {
      blocks_.emplace_back().reserve(std::max(kBlockBytes, text.size()));
    }
    std::string& block = blocks_.back();
    block += text;
    return std::string_view(block).substr(block.size() - text.size());
  }

 private:
  std::deque<std::string> blocks_;
};

}  // namespace ds::data
