#include <fmt/format.h>

#include <bit>

#include "models/import/pytorch/pickle.h"

namespace ds {

const PickleNode& Pickled::node() const {
  static const PickleNode absent;
  return nodes_ != nullptr ? (*nodes_)[index_] : absent;
}

std::optional<int64_t> Pickled::integer() const {
  return kind() == PickledKind::integer ? std::optional(node().number) : std::nullopt;
}

std::optional<std::string> Pickled::setting() const {
  switch (kind()) {
    case PickledKind::boolean: return node().number != 0 ? "true" : "false";
    case PickledKind::integer: return std::to_string(node().number);
    case PickledKind::real: return fmt::format("{}", std::bit_cast<double>(node().number));
    case PickledKind::text: return node().text;
    default: return std::nullopt;
  }
}

std::vector<std::pair<Pickled, Pickled>> Pickled::entries() const {
  std::vector<std::pair<Pickled, Pickled>> all;
  if (kind() != PickledKind::dict && kind() != PickledKind::object) return all;
  // Python 2 passes an OrderedDict its entries.
  const Pickled pairs = maker() == "collections.OrderedDict" ? arguments().item(0) : Pickled();
  for (size_t i = 0; i < pairs.size(); ++i) all.emplace_back(pairs.item(i).item(0), pairs.item(i).item(1));
  const std::vector<uint32_t>& children = node().children;
  for (size_t i = 0; i + 1 < children.size(); i += 2) all.emplace_back(at(children[i]), at(children[i + 1]));
  return all;
}

Pickled Pickled::operator[](std::string_view key) const {
  Pickled found;
  for (const Pickled& holder : {state(), *this}) {
    for (const auto& [name, value] : holder.entries()) {
      if (name.kind() == PickledKind::text && name.text() == key) found = value;
    }
  }
  return found;
}

}  // namespace ds
