// Python's pickles, of every protocol, read as inert data. Nothing is imported or called: a class is its name, and an
// object is a record of how it would have been made.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ds {

constexpr uint64_t kLargestPickle = uint64_t{64} << 20;
constexpr uint64_t kMostPickleInstructions = 2'000'000;

enum class PickledKind : uint8_t {
  absent,  // what a failed look-up gives
  none,
  boolean,
  integer,
  huge_integer,  // beyond 64 bits; its value is not kept
  real,
  text,      // str or bytes
  sequence,  // list, tuple or set
  dict,
  global,      // a class or function
  object,      // the result of a call
  persistent,  // a reference to something outside the pickle
};

// Nodes refer to each other by index. So no cycle or depth costs more than its nodes, to build or to destroy.
struct PickleNode {
  PickledKind kind = PickledKind::absent;
  uint32_t maker = 0, arguments = 0, state = 0;  // of an object; `arguments` is also a persistent reference's id
  int64_t number = 0;                            // or the bits of a real
  std::string text;
  std::vector<uint32_t> children;  // items, or keys and values in turn
};

// A value in a Pickle, which must outlive it. Asking for what it does not have gives an absent value or an empty list.
class Pickled {
 public:
  Pickled() = default;

  PickledKind kind() const { return node().kind; }
  // Neither absent nor None.
  explicit operator bool() const { return kind() != PickledKind::absent && kind() != PickledKind::none; }

  std::optional<int64_t> integer() const;
  // Of a string, or the dotted name of a global. Otherwise "".
  std::string_view text() const { return node().text; }
  // A boolean, number or string in the form that an option takes.
  std::optional<std::string> setting() const;

  // Of a sequence.
  size_t size() const { return kind() == PickledKind::sequence ? node().children.size() : 0; }
  Pickled item(size_t index) const { return index < size() ? at(node().children[index]) : Pickled(); }

  // Of a dict, or of an object that is one, such as an OrderedDict.
  std::vector<std::pair<Pickled, Pickled>> entries() const;
  // The entry with this key, or else the attribute with this name.
  Pickled operator[](std::string_view key) const;

  // Of an object: the dotted name of the class or function that makes it, what that is called with, and its attributes.
  std::string_view maker() const { return at(node().maker).text(); }
  Pickled arguments() const { return at(node().arguments); }
  Pickled state() const { return at(node().state); }

 private:
  friend class Pickle;

  Pickled(const std::deque<PickleNode>* nodes, uint32_t index) : nodes_(nodes), index_(index) {}
  Pickled at(uint32_t index) const { return {nodes_, index}; }
  const PickleNode& node() const;

  const std::deque<PickleNode>* nodes_ = nullptr;
  uint32_t index_ = 0;
};

class Pickle {
 public:
  // Gives the next `count` bytes, or fewer at the end. They need last only until the next call.
  using Source = std::function<std::string_view(size_t count)>;

  // Takes one pickle and nothing after it. Throws if it is damaged or past a limit.
  explicit Pickle(const Source& source);
  explicit Pickle(std::string_view bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  Pickled root() const { return {&nodes_, root_}; }
  // The id of each persistent reference.
  std::vector<Pickled> persistent_ids() const;

 private:
  std::deque<PickleNode> nodes_;  // the first is the absent one
  uint32_t root_ = 0;
};

}  // namespace ds
