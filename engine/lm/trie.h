#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/strings.h"

namespace ds::lm {

// The beginnings of some texts, as a tree of bytes. Nodes are numbered by depth, so a parent precedes its children.
class Trie {
 public:
  using Node = int32_t;
  static constexpr Node kRoot = 0, kNowhere = -1;

  // The texts are distinct.
  explicit Trie(std::span<const std::string> texts = {});

  Node size() const { return static_cast<Node>(bytes_.size()); }
  // From kNowhere every byte leads there again.
  Node after(Node node, char byte) const;
  Node after(Node node, std::string_view bytes) const;
  // The index of the text that ends here, or -1.
  int32_t text_at(Node node) const { return node == kNowhere ? -1 : texts_[node]; }

  // A node's children run from its first child to the next node's.
  Node first_child(Node node) const { return first_children_[node]; }
  char byte_before(Node node) const { return bytes_[node]; }

 private:
  std::string bytes_;
  std::vector<Node> first_children_;
  std::vector<int32_t> texts_;
};

// Removes and returns the first character of a UTF-8 text that is not empty.
inline std::string_view take_character(std::string_view& text) {
  size_t length = 1;
  while (length < text.size() && !starts_character(text[length])) ++length;
  const std::string_view character = text.substr(0, length);
  text.remove_prefix(length);
  return character;
}

}  // namespace ds::lm
