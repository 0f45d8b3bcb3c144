#include "data/corpus/row_table.h"

#include <algorithm>
#include <utility>

namespace ds::data {

void RowTable::add(const SourceRows& source) {
  const std::string_view shard = strings_.keep(source.source.path.native());
  const std::string_view lister = strings_.keep(source.source.lister().native());
  for (const SourceRows::Part& part : source.parts) {
    parts_.push_back({part.rows, part.facts.rows, shard, lister, source.set});
    starts_.push_back(std::exchange(read_, read_ + part.facts.rows));
    if (part.rows.file() != nullptr) files_.insert(part.rows.file());
  }
}

void RowTable::add(Utterance item) {
  for (const auto text : {&Utterance::id, &Utterance::audio, &Utterance::text, &Utterance::speaker,
                          &Utterance::language, &Utterance::manifest, &Utterance::features, &Utterance::tokens}) {
    const bool as_before = !made_up_.empty() && made_up_.back().*text == item.*text;
    item.*text = as_before ? made_up_.back().*text : strings_.keep(item.*text);
  }
  if (item.token_ids) item.token_ids = strings_.keep(*item.token_ids);
  item.position = size();
  made_up_.push_back(item);
}

StoredRow RowTable::at(int64_t position) const {
  if (position >= read_) return {made_up_[position - read_]};
  const auto number = std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
  const Part& part = parts_[number];
  StoredRow row = decode_row(part.bytes.bytes(), part.rows, position - starts_[number]);
  Utterance& utterance = row.utterance;
  utterance.position = position;
  utterance.set = part.set;
  if (utterance.member) utterance.audio = part.shard;
  if (utterance.manifest.empty()) utterance.manifest = part.lister;
  return row;
}

}  // namespace ds::data
