// The stack machine that Python's pickletools module documents.
#include "models/import/pytorch/pickle.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "common/error.h"

namespace ds {
namespace {

// clang-format off
enum class Opcode : uint8_t {
  mark = '(', stop = '.', pop = '0', pop_mark = '1', dup = '2', proto = 0x80, frame = 0x95,
  none = 'N', new_true = 0x88, new_false = 0x89,
  int_line = 'I', long_line = 'L', int1 = 'K', int2 = 'M', int4 = 'J', long1 = 0x8a, long4 = 0x8b,
  float_line = 'F', float8 = 'G',
  string_line = 'S', string1 = 'U', string4 = 'T', unicode_line = 'V', unicode1 = 0x8c, unicode4 = 'X', unicode8 = 0x8d,
  bytes1 = 'C', bytes4 = 'B', bytes8 = 0x8e, bytearray8 = 0x96,
  empty_tuple = ')', tuple = 't', tuple1 = 0x85, tuple2 = 0x86, tuple3 = 0x87,
  empty_list = ']', list = 'l', append = 'a', appends = 'e',
  empty_set = 0x8f, add_items = 0x90, frozen_set = 0x91,
  empty_dict = '}', dict = 'd', set_item = 's', set_items = 'u',
  put_line = 'p', put1 = 'q', put4 = 'r', memoize = 0x94, get_line = 'g', get1 = 'h', get4 = 'j',
  global = 'c', stack_global = 0x93, reduce = 'R', new_object = 0x81, new_object_ex = 0x92, instance = 'i',
  object = 'o', build = 'b', persistent_line = 'P', persistent = 'Q',
};
// clang-format on

constexpr size_t kLongestGlobal = 256;

template <class Number>
std::optional<Number> whole_number(std::string_view text, int base = 10) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

uint32_t hex_escape(std::string_view text, size_t at, size_t digits) {
  const auto value = at + digits <= text.size() ? whole_number<uint32_t>(text.substr(at, digits), 16) : std::nullopt;
  if (!value || *value > 0x10FFFF) fail("a string has a bad escape");
  return *value;
}

void append_utf8(std::string& text, uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : (0xFF80 >> more) | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

// Protocol 0 writes text as Latin-1 with \u and \U escapes.
std::string from_raw_unicode(std::string_view line) {
  std::string text;
  for (size_t i = 0; i < line.size(); ++i) {
    const size_t digits = line.substr(i, 2) == "\\u" ? 4 : line.substr(i, 2) == "\\U" ? 8 : 0;
    append_utf8(text, digits == 0 ? static_cast<uint8_t>(line[i]) : hex_escape(line, i + 2, digits));
    if (digits > 0) i += 1 + digits;
  }
  return text;
}

// And Python 2's byte strings as repr() shows them.
std::string from_quoted(std::string_view line) {
  if (line.size() < 2 || line.front() != line.back()) fail("a string has no quotes");
  line = line.substr(1, line.size() - 2);
  std::string text;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] != '\\' || i + 1 == line.size()) {
      text += line[i];
    } else if (const char escape = line[++i]; escape == 'x') {
      text += static_cast<char>(hex_escape(line, i + 1, 2));
      i += 2;
    } else {
      text += escape == 'n' ? '\n' : escape == 'r' ? '\r' : escape == 't' ? '\t' : escape;
    }
  }
  return text;
}

// Each instruction adds at most two nodes and copies only what it has read, so the two limits bound time and memory.
class Unpickler {
 public:
  Unpickler(const Pickle::Source& source, std::deque<PickleNode>& nodes) : source_(source), nodes_(nodes) {}

  uint32_t run() {
    nodes_.emplace_back();
    for (uint64_t done = 0; done < kMostPickleInstructions && nodes_.size() < kMostPickleInstructions; ++done) {
      const uint64_t at = taken_;
      try {
        const auto opcode = static_cast<Opcode>(number(1));
        if (opcode == Opcode::stop) return pop();
        if (!scalar(opcode) && !container(opcode) && !call(opcode) && !bookkeeping(opcode))
          fail("instruction {:#04x} is not known", static_cast<int>(opcode));
      } catch (const Error& error) {
        fail("the pickle cannot be read at byte {}: {}", at, error.what());
      }
    }
    fail("the pickle is over the limit of {} instructions or objects", kMostPickleInstructions);
  }

 private:
  using Indices = std::vector<uint32_t>;

  bool scalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::none: push({.kind = PickledKind::none}); break;
      case Opcode::new_true: push({.kind = PickledKind::boolean, .number = 1}); break;
      case Opcode::new_false: push({.kind = PickledKind::boolean}); break;
      case Opcode::int1: push_integer(static_cast<int64_t>(number(1))); break;
      case Opcode::int2: push_integer(static_cast<int64_t>(number(2))); break;
      case Opcode::int4: push_signed(4); break;
      case Opcode::long1: push_signed(number(1)); break;
      case Opcode::long4: push_signed(number(4)); break;
      case Opcode::int_line:
      case Opcode::long_line: push_decimal(line()); break;
      case Opcode::float8: push_real(std::bit_cast<double>(__builtin_bswap64(number(8)))); break;
      case Opcode::float_line: push_real(real_line()); break;
      case Opcode::string1:
      case Opcode::bytes1:
      case Opcode::unicode1: push_text(std::string(take(number(1)))); break;
      case Opcode::string4:
      case Opcode::bytes4:
      case Opcode::unicode4: push_text(std::string(take(number(4)))); break;
      case Opcode::bytes8:
      case Opcode::bytearray8:
      case Opcode::unicode8: push_text(std::string(take(number(8)))); break;
      case Opcode::string_line: push_text(from_quoted(line())); break;
      case Opcode::unicode_line: push_text(from_raw_unicode(line())); break;
      default: return false;
    }
    return true;
  }

  bool container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_tuple:
      case Opcode::empty_list:
      case Opcode::empty_set: push_sequence({}); break;
      case Opcode::tuple1: push_sequence(pop_last(1)); break;
      case Opcode::tuple2: push_sequence(pop_last(2)); break;
      case Opcode::tuple3: push_sequence(pop_last(3)); break;
      case Opcode::tuple:
      case Opcode::list:
      case Opcode::frozen_set: push_sequence(pop_to_mark()); break;
      case Opcode::append: extend(PickledKind::sequence, pop_last(1)); break;
      case Opcode::appends:
      case Opcode::add_items: extend(PickledKind::sequence, pop_to_mark()); break;
      case Opcode::empty_dict: push({.kind = PickledKind::dict}); break;
      case Opcode::dict: push({.kind = PickledKind::dict, .children = pop_to_mark()}); break;
      case Opcode::set_item: extend(PickledKind::dict, pop_last(2)); break;
      case Opcode::set_items: extend(PickledKind::dict, pop_to_mark()); break;
      default: return false;
    }
    return true;
  }

  bool call(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: push_global_lines(); break;
      case Opcode::stack_global: {
        const Indices names = pop_last(2);
        push_global(nodes_[names[0]].text, nodes_[names[1]].text);
        break;
      }
      case Opcode::new_object_ex: pop(); [[fallthrough]];  // the keyword arguments
      case Opcode::new_object:
      case Opcode::reduce: {
        const Indices parts = pop_last(2);
        push({.kind = PickledKind::object, .maker = parts[0], .arguments = parts[1]});
        break;
      }
      case Opcode::instance: {
        push_global_lines();
        const uint32_t maker = pop();
        push_object(maker, pop_to_mark());
        break;
      }
      case Opcode::object: {
        const Indices parts = pop_to_mark();
        if (parts.empty()) fail("an object has no class");
        push_object(parts[0], {parts.begin() + 1, parts.end()});
        break;
      }
      case Opcode::build: {
        const uint32_t state = pop();
        nodes_[top()].state = state;
        break;
      }
      case Opcode::persistent_line: push_text(line()); [[fallthrough]];
      case Opcode::persistent: push({.kind = PickledKind::persistent, .arguments = pop()}); break;
      default: return false;
    }
    return true;
  }

  bool bookkeeping(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto: take(1); break;
      case Opcode::frame: take(8); break;
      case Opcode::mark: marks_.push_back(static_cast<uint32_t>(stack_.size())); break;
      case Opcode::pop: pop_value_or_mark(); break;
      case Opcode::pop_mark: pop_to_mark(); break;
      case Opcode::dup: stack_.push_back(top()); break;
      case Opcode::put1: remember(number(1)); break;
      case Opcode::put4: remember(number(4)); break;
      case Opcode::put_line: remember(memo_line()); break;
      case Opcode::memoize: remember(memo_.size()); break;
      case Opcode::get1: recall(number(1)); break;
      case Opcode::get4: recall(number(4)); break;
      case Opcode::get_line: recall(memo_line()); break;
      default: return false;
    }
    return true;
  }

  void spend(uint64_t bytes) {
    if (bytes > kLargestPickle - spent_) fail("it is over the limit of {} MiB", kLargestPickle >> 20);
    spent_ += bytes;
  }

  std::string_view take(uint64_t count) {
    spend(count);
    const std::string_view bytes = source_(count);
    if (bytes.size() < count) fail("it is cut short");
    taken_ += count;
    return bytes;
  }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    if (bytes > 0) std::memcpy(&value, take(bytes).data(), bytes);
    return value;
  }

  std::string line() {
    std::string text;
    for (char c = take(1)[0]; c != '\n'; c = take(1)[0]) text += c;
    return text;
  }

  uint64_t memo_line() {
    const std::optional<uint64_t> key = whole_number<uint64_t>(line());
    if (!key) fail("a memo key is not a number");
    return *key;
  }

  double real_line() {
    const std::string text = line();
    double value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc::invalid_argument)
      fail("a float is not a number");
    return value;
  }

  size_t available() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  Indices pop_last(size_t count) {
    if (count > available()) fail("the stack is empty");
    Indices last(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return last;
  }

  Indices pop_to_mark() {
    if (marks_.empty()) fail("there is no mark");
    Indices marked = pop_last(available());
    marks_.pop_back();
    return marked;
  }

  void pop_value_or_mark() {
    if (available() == 0) {
      pop_to_mark();
    } else {
      pop();
    }
  }

  uint32_t top() const {
    if (available() == 0) fail("the stack is empty");
    return stack_.back();
  }

  uint32_t pop() {
    const uint32_t index = top();
    stack_.pop_back();
    return index;
  }

  void push(PickleNode node) {
    stack_.push_back(static_cast<uint32_t>(nodes_.size()));
    nodes_.push_back(std::move(node));
  }

  void push_integer(int64_t value) { push({.kind = PickledKind::integer, .number = value}); }
  void push_real(double value) { push({.kind = PickledKind::real, .number = std::bit_cast<int64_t>(value)}); }
  void push_text(std::string text) { push({.kind = PickledKind::text, .text = std::move(text)}); }
  void push_sequence(Indices items) { push({.kind = PickledKind::sequence, .children = std::move(items)}); }

  void push_signed(uint64_t bytes) {
    if (bytes > sizeof(int64_t)) {
      take(bytes);
      push({.kind = PickledKind::huge_integer});
      return;
    }
    const uint64_t unused = bytes == 0 ? 0 : 64 - 8 * bytes;
    push_integer(static_cast<int64_t>(number(bytes) << unused) >> unused);
  }

  void push_decimal(std::string_view digits) {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    const std::optional<int64_t> value = whole_number<int64_t>(digits);
    const bool is_boolean = digits == "00" || digits == "01";
    push({.kind = !value       ? PickledKind::huge_integer
                  : is_boolean ? PickledKind::boolean
                               : PickledKind::integer,
          .number = value.value_or(0)});
  }

  void push_global(const std::string& module, const std::string& name) {
    if (module.size() + name.size() > kLongestGlobal) fail("a class's name has over {} bytes", kLongestGlobal);
    spend(module.size() + name.size());  // they may have come from the memo
    push({.kind = PickledKind::global, .text = module + '.' + name});
  }

  void push_global_lines() {
    const std::string module = line();
    push_global(module, line());
  }

  void push_object(uint32_t maker, Indices arguments) {
    push_sequence(std::move(arguments));
    push({.kind = PickledKind::object, .maker = maker, .arguments = pop()});
  }

  // An object may be a dict or a list. It keeps only the entries of the first.
  void extend(PickledKind kind, const Indices& more) {
    PickleNode& target = nodes_[top()];
    if (target.kind != kind && target.kind != PickledKind::object) fail("items are added to what cannot hold them");
    if (kind == PickledKind::dict && more.size() % 2 != 0) fail("a key has no value");
    if (target.kind == kind || kind == PickledKind::dict)
      target.children.insert(target.children.end(), more.begin(), more.end());
  }

  void remember(uint64_t key) {
    if (key >= kMostPickleInstructions) fail("memo key {} is over the limit of {}", key, kMostPickleInstructions);
    if (key >= memo_.size()) memo_.resize(key + 1);
    memo_[key] = top();
  }

  void recall(uint64_t key) {
    if (key >= memo_.size() || memo_[key] == 0) fail("the memo has no entry {}", key);
    stack_.push_back(memo_[key]);
  }

  const Pickle::Source& source_;
  std::deque<PickleNode>& nodes_;
  Indices stack_, marks_, memo_;
  uint64_t taken_ = 0, spent_ = 0;
};

}  // namespace

Pickle::Pickle(const Source& source) { root_ = Unpickler(source, nodes_).run(); }

Pickle::Pickle(std::string_view bytes)
    : Pickle(Source([&bytes](size_t count) {
        const std::string_view next = bytes.substr(0, count);
        bytes.remove_prefix(next.size());
        return next;
      })) {}

std::vector<Pickled> Pickle::persistent_ids() const {
  std::vector<Pickled> ids;
  for (const PickleNode& node : nodes_) {
    if (node.kind == PickledKind::persistent) ids.push_back({&nodes_, node.arguments});
  }
  return ids;
}

}  // namespace ds
