#include "engine/decode/prefix_tree.h"

#include <algorithm>

namespace ds {

std::vector<int32_t> PrefixTree::labels(Node node) const {
  std::vector<int32_t> path;
  for (; node != root_; node = parent(node)) path.push_back(label(node));
  std::reverse(path.begin(), path.end());
  return path;
}

auto PrefixTree::child(Node node, int32_t label) const -> Node {
  Node found = nodes_[node].first_child;
  while (found != kNone && nodes_[found].label != label) found = nodes_[found].next_sibling;
  return found;
}

auto PrefixTree::hold_child(Node node, int32_t label) -> Node {
  Node found = child(node, label);
  if (found == kNone) {
    if (free_.empty()) {
      free_.push_back(capacity());
      nodes_.emplace_back();
    }
    found = free_.back();
    free_.pop_back();
    nodes_[found] = {.parent = node, .next_sibling = nodes_[node].first_child, .label = label};
    nodes_[node].first_child = found;
  }
  hold(found);
  return found;
}

void PrefixTree::release(Node node) {
  --nodes_[node].holders;
  while (node != kNone && nodes_[node].holders == 0 && nodes_[node].first_child == kNone) {
    const Node above = parent(node);
    detach(node);
    free_.push_back(node);
    node = above;
  }
}

void PrefixTree::make_root(Node node) {
  const Node above = parent(node);
  if (above == kNone) return;
  hold(above);
  detach(node);
  release(above);
  root_ = node;
}

void PrefixTree::detach(Node node) {
  if (parent(node) == kNone) return;
  Node* link = &nodes_[parent(node)].first_child;
  while (*link != node) link = &nodes_[*link].next_sibling;
  *link = nodes_[node].next_sibling;
  nodes_[node].parent = nodes_[node].next_sibling = kNone;
}

}  // namespace ds
