#include "engine/lm/trie.h"

#include <algorithm>
#include <numeric>
#include <queue>

namespace ds::lm {

Trie::Trie(std::span<const std::string> texts) : bytes_(1, '\0') {
  std::vector<int32_t> sorted(texts.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::sort(sorted.begin(), sorted.end(), [&](int32_t a, int32_t b) { return texts[a] < texts[b]; });

  // The sorted texts that pass through a node.
  struct Branch {
    size_t first, last, depth;
  };
  std::queue<Branch> open;
  for (open.push({0, sorted.size(), 0}); !open.empty(); open.pop()) {
    Branch branch = open.front();
    const bool ends_here = branch.first < branch.last && texts[sorted[branch.first]].size() == branch.depth;
    texts_.push_back(ends_here ? sorted[branch.first++] : -1);
    first_children_.push_back(size());
    while (branch.first < branch.last) {
      const size_t first = branch.first;
      bytes_ += texts[sorted[first]][branch.depth];
      while (branch.first < branch.last && texts[sorted[branch.first]][branch.depth] == bytes_.back()) ++branch.first;
      open.push({first, branch.first, branch.depth + 1});
    }
  }
  first_children_.push_back(size());
}

auto Trie::after(Node node, char byte) const -> Node {
  if (node == kNowhere) return kNowhere;
  const Node first = first_children_[node];
  const size_t place = std::string_view(bytes_.data() + first, first_children_[node + 1] - first).find(byte);
  return place == std::string_view::npos ? kNowhere : first + static_cast<Node>(place);
}

auto Trie::after(Node node, std::string_view bytes) const -> Node {
  for (const char byte : bytes) node = after(node, byte);
  return node;
}

}  // namespace ds::lm
