// Corpus::settle_names: ids that are unique and short, and one spelling for each speaker.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "data/corpus/corpus.h"
#include "data/corpus/notice.h"
#include "data/corpus/row_table.h"
#include "data/text/text_rules.h"

namespace ds::data {
namespace {

constexpr Pass kIds{"naming rows"}, kSpeakers{"naming speakers"};

// The names that several rows have, by their hashes: sorting those takes a sixth of the memory of a set of the names.
class RepeatedNames {
 public:
  template <class NameOf>
  RepeatedNames(const Corpus& corpus, const NameOf& name_of) {
    std::vector<uint64_t> all(corpus.size());
    corpus.for_each(kIds.work, [&](int64_t index, const Utterance& row) { all[index] = checksum_of(name_of(row)); });
    std::ranges::sort(all);
    for (size_t i = 1; i < all.size(); ++i) {
      if (all[i] == all[i - 1] && (hashes_.empty() || hashes_.back() != all[i])) hashes_.push_back(all[i]);
    }
  }

  bool empty() const { return hashes_.empty(); }
  bool contains(std::string_view name) const { return std::ranges::binary_search(hashes_, checksum_of(name)); }

 private:
  std::vector<uint64_t> hashes_;
};

// A row whose id is its file's stem takes the file's path where stems repeat. What still repeats gets a number.
void write_ids(const Corpus& corpus, const RowTable& table, const WriteBytes& write) {
  TextColumn::Writer column(write);
  const RepeatedNames short_ids(corpus, [](const Utterance& row) { return row.id; });
  if (short_ids.empty()) return column.finish();

  const auto wanted_by = [&](const Utterance& row) {
    return short_ids.contains(row.id) ? table.at(row.position).utterance.id : row.id;
  };
  const auto is_numbered = [](std::string_view id) { return id.find('#') != std::string_view::npos; };
  bool may_clash = false;  // only an id that came with a # can be one that we would make
  const RepeatedNames shared(corpus, [&](const Utterance& row) {
    const std::string_view id = wanted_by(row);
    may_clash = may_clash || is_numbered(id);
    return id;
  });
  std::unordered_map<uint64_t, int> uses;
  Notice repeated;
  corpus.for_each(kIds.work, [&](int64_t /*index*/, Utterance row) {
    const std::string_view wanted = wanted_by(row);
    std::string id(wanted);
    int* number = is_numbered(wanted) || shared.contains(wanted) ? &uses[checksum_of(wanted)] : nullptr;
    if (number != nullptr && (*number)++ > 0) {
      while (may_clash && uses.contains(checksum_of(fmt::format("{}#{}", wanted, *number)))) ++*number;
      row.id = id = fmt::format("{}#{}", wanted, *number);
      if (may_clash) uses[checksum_of(id)] = 1;
      if (row.samples > 0) repeated.count([&] { return row.where(); });
      return column.add(row.position, id);
    }
    if (wanted != row.id) column.add(row.position, wanted);
  });
  column.finish(repeated.text("an id or audio path is repeated, and kept with a number added to its id"));
}

// Anna and anna, taken for two, could be on both sides of a validation split.
void write_speakers(const Corpus& corpus, const WriteBytes& write) {
  const TextRules folding{.form = UnicodeForm::nfkc, .letter_case = TextCase::fold};
  TextColumn::Writer column(write);
  std::unordered_set<uint64_t> known;
  std::unordered_map<uint64_t, std::string_view> first_spellings;  // by the hash of the folded name
  Notice respelt;
  corpus.for_each(kSpeakers.work, [&](int64_t /*index*/, const Utterance& row) {
    const std::string_view name = row.speaker;
    if (known.contains(checksum_of(name))) return;
    const uint64_t folded = is_utf8(name) ? checksum_of(folding.apply(name)) : checksum_of(name);
    const auto [first, is_new] = first_spellings.try_emplace(folded, name);
    if (is_new) {
      known.insert(checksum_of(name));
      return;
    }
    const std::string_view spelling = first->second;
    respelt.count([&] { return fmt::format(R"("{:.40}" for "{:.40}")", name, spelling); });
    column.add(row.position, spelling);
  });
  column.finish(respelt.text("speakers whose names differ only in letter case or Unicode form are taken as one"));
}

}  // namespace

void Corpus::settle_names(const Warn& warn) {
  speakers_ = TextColumn(memo(kSpeakers, [this](const WriteBytes& write) { write_speakers(*this, write); }));
  ids_ = TextColumn(memo(kIds, [this](const WriteBytes& write) { write_ids(*this, *table_, write); }));
  for (const std::string_view remark : {speakers_.remark(), ids_.remark()}) {
    if (!remark.empty()) warn(std::string(remark));
  }
}

}  // namespace ds::data
