#include "data/text/byte_pairs.h"

#include <unicode/regex.h>

#include <array>
#include <queue>
#include <unordered_map>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr int kByteCount = 256;

// Printable bytes stand for themselves, and the others follow from U+0100 on.
constexpr std::array<char32_t, kByteCount> kCharacterOfByte = [] {
  std::array<char32_t, kByteCount> characters{};
  char32_t next = kByteCount;
  for (char32_t byte = 0; byte < kByteCount; ++byte)
    characters[byte] = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD) ? byte : next++;
  return characters;
}();

constexpr auto kByteOfCharacter = [] {
  std::array<int, 2 * kByteCount> bytes{};
  bytes.fill(-1);
  for (int byte = 0; byte < kByteCount; ++byte) bytes[kCharacterOfByte[byte]] = byte;
  return bytes;
}();

uint64_t pair_key(int left, int right) { return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right); }

class ByteSpeller final : public Speller {
 public:
  ByteSpeller(std::string_view merges, std::span<const Unit> units) : pairs_(merges, units) {}

  Spelling spell(std::string_view text) const override {
    return {.ids = pairs_.encode(text.empty() ? "" : ' ' + std::string(text))};
  }
  std::string text_of(const std::string& symbol) const override { return BytePairs::bytes_of(symbol); }

 private:
  BytePairs pairs_;
};

}  // namespace

struct BytePairs::Tables {
  struct Merge {
    int rank, id;
  };

  std::array<int, kByteCount> of_byte{};
  std::unordered_map<uint64_t, Merge> merges;
  std::unique_ptr<icu::RegexPattern> words;
};

BytePairs::BytePairs(std::string_view merges, std::span<const Unit> units) {
  auto tables = std::make_unique<Tables>();
  std::unordered_map<std::string_view, int> ids(2 * units.size());
  for (const Unit& unit : units) {
    if (!ids.emplace(unit.symbol, unit.id).second) fail("the token \"{:.40}\" comes twice", unit.symbol);
  }
  const auto id_of = [&](std::string_view symbol) {
    const auto found = ids.find(symbol);
    if (found == ids.end()) fail("byte-level BPE needs the token \"{:.40}\", which the vocabulary lacks", symbol);
    return found->second;
  };
  for (int byte = 0; byte < kByteCount; ++byte) tables->of_byte[byte] = id_of(to_utf8(kCharacterOfByte[byte]));
  tables->merges.reserve(units.size());
  int rank = 0;
  for (const std::string_view line : split(merges, '\n')) {
    const size_t space = line.find(' ');
    if (line.empty()) continue;
    if (space == std::string_view::npos) fail("the merge \"{:.40}\" is not two tokens", line);
    const std::string_view left = line.substr(0, space), right = line.substr(space + 1);
    tables->merges.try_emplace(pair_key(id_of(left), id_of(right)),
                               Tables::Merge{rank++, id_of(std::string(left).append(right))});
  }
  UErrorCode status = U_ZERO_ERROR;
  tables->words.reset(icu::RegexPattern::compile(
      uR"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)", 0, status));
  if (U_FAILURE(status) != 0) fail("the text cannot be split into words: {}", u_errorName(status));
  tables_ = std::move(tables);
}

BytePairs::~BytePairs() = default;

// A script without spaces has very long words, so the possible merges wait in a heap.
void BytePairs::add_word(std::string_view word, std::vector<int>& ids) const {
  constexpr int kMerged = -1;
  struct Part {
    int id, before, after;
  };
  const auto size = static_cast<int>(word.size());
  std::vector<Part> parts(size);
  for (int i = 0; i < size; ++i) parts[i] = {tables_->of_byte[static_cast<unsigned char>(word[i])], i - 1, i + 1};
  const auto merge_at = [&](int place) -> const Tables::Merge* {
    if (place < 0 || parts[place].id == kMerged || parts[place].after == size) return nullptr;
    const auto found = tables_->merges.find(pair_key(parts[place].id, parts[parts[place].after].id));
    return found == tables_->merges.end() ? nullptr : &found->second;
  };
  std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>> waiting;  // rank, place
  const auto consider = [&](int place) {
    if (const Tables::Merge* merge = merge_at(place)) waiting.emplace(merge->rank, place);
  };
  for (int i = 0; i < size; ++i) consider(i);
  while (!waiting.empty()) {
    const auto [rank, place] = waiting.top();
    waiting.pop();
    const Tables::Merge* merge = merge_at(place);
    if (merge == nullptr || merge->rank != rank) continue;
    Part &left = parts[place], &right = parts[left.after];
    left = {merge->id, left.before, right.after};
    right.id = kMerged;
    if (left.after < size) parts[left.after].before = place;
    consider(left.before);
    consider(place);
  }
  for (int i = 0; i < size; i = parts[i].after) ids.push_back(parts[i].id);
}

std::vector<int> BytePairs::encode(std::string_view text) const {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer bytes(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  const std::unique_ptr<icu::RegexMatcher> words(tables_->words->matcher(status));
  std::vector<int> ids;
  if (words) words->reset(bytes.getAlias());
  while (words && words->find(status) != 0) {
    const int64_t start = words->start64(status);
    add_word(text.substr(start, words->end64(status) - start), ids);
  }
  if (U_FAILURE(status) != 0) fail("the text cannot be split into words: {}", u_errorName(status));
  return ids;
}

std::string BytePairs::bytes_of(std::string_view symbol) {
  std::string bytes;
  for (const char32_t character : is_control_symbol(symbol) ? U"" : code_points(symbol)) {
    const int byte = character < kByteOfCharacter.size() ? kByteOfCharacter[character] : -1;
    bytes += byte >= 0 ? std::string(1, static_cast<char>(byte)) : to_utf8(character);
  }
  return bytes;
}

std::shared_ptr<const Speller> make_byte_speller(std::string_view merges, std::span<const Unit> units) {
  return std::make_shared<ByteSpeller>(merges, units);
}

}  // namespace ds::data
