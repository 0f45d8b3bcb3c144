#pragma once

#include <cstdint>
#include <vector>

namespace ds {

// Label sequences that share their beginnings. Equal sequences are one node, which lives while it is held or has
// children.
class PrefixTree {
 public:
  using Node = int32_t;
  static constexpr Node kNone = -1;

  // The root is the empty sequence, and is held once for the caller.
  PrefixTree() : nodes_{{.holders = 1}} {}

  Node root() const { return root_; }
  Node parent(Node node) const { return nodes_[node].parent; }
  // The last one; -1 for the empty sequence.
  int32_t label(Node node) const { return nodes_[node].label; }
  // Those after the root.
  std::vector<int32_t> labels(Node node) const;
  // The most nodes that have lived at once. They are numbered below this.
  int32_t capacity() const { return static_cast<int32_t>(nodes_.size()); }

  // kNone if there is no such node.
  Node child(Node node, int32_t label) const;
  // Makes the child if there is none.
  Node hold_child(Node node, int32_t label);
  void hold(Node node) { ++nodes_[node].holders; }
  void release(Node node);
  // Forgets all before a node, from which everything that is held must descend.
  void make_root(Node node);

 private:
  struct Links {
    Node parent = kNone, first_child = kNone, next_sibling = kNone;
    int32_t label = -1, holders = 0;
  };

  void detach(Node node);

  std::vector<Links> nodes_;
  std::vector<Node> free_;
  Node root_ = 0;
};

}  // namespace ds
