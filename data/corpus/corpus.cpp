#include "data/corpus/corpus.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "common/options.h"
#include "common/parallel_for.h"
#include "data/corpus/content_hash.h"
#include "data/corpus/row_table.h"
#include "data/index/memos.h"
#include "data/text/text_rules.h"

namespace ds::data {

int64_t CorpusSummary::ready() const {
  int64_t count = 0;
  for (const auto& [width, some] : ready_widths) count += some.count;
  return count;
}

void CorpusSummary::add(int64_t index, const Utterance& utterance) {
  samples += utterance.samples;
  longest = std::max(longest, utterance.samples);
  Set& set = sets[utterance.set];
  ++set.utterances;
  set.samples += utterance.samples;
  if (utterance.is_ready()) ready_widths[utterance.width].add({1, index});
  languages[std::string(utterance.language)].add({1, index});
  if (!utterance.has_transcript()) untranscribed.add({1, index});
  if (!utterance.member) return;
  ++in_shards;
  if (utterance.member->is_in_block()) bytes_in_blocks += utterance.member->bytes;
}

void CorpusSummary::add(const CorpusSummary& later) {
  samples += later.samples;
  longest = std::max(longest, later.longest);
  for (const auto& [number, set] : later.sets) {
    sets[number].utterances += set.utterances;
    sets[number].samples += set.samples;
  }
  for (const auto& [width, some] : later.ready_widths) ready_widths[width].add(some);
  for (const auto& [language, some] : later.languages) languages[language].add(some);
  untranscribed.add(later.untranscribed);
  in_shards += later.in_shards;
  bytes_in_blocks += later.bytes_in_blocks;
}

void Corpus::add(const Utterance& item, std::string problem) {
  if (!table_) table_ = std::make_shared<RowTable>();
  const int64_t position = table_->size();
  table_->add(item);
  memos_.reset();
  state_ = state_ / item.id / item.audio / item.features / item.samples / item.content;
  if (problem.empty()) {
    positions_.push_back(position);
  } else {
    skipped_.push_back({at_position(position), std::move(problem)});
  }
}

Utterance Corpus::at_position(int64_t position) const {
  StoredRow row = table_->at(position);
  Utterance& utterance = row.utterance;
  if (row.id_is_path) utterance.id = last_part_of(utterance.id);
  ids_.replace(position, utterance.id);
  speakers_.replace(position, utterance.speaker);
  for (const TextColumn& texts : texts_) texts.replace(position, utterance.text);
  if (contents_ && position < std::ssize(*contents_)) utterance.content = (*contents_)[position];
  if (languages_ && !(*languages_)[utterance.set].empty()) utterance.language = (*languages_)[utterance.set];
  return utterance;
}

Blob Corpus::memo(const Pass& pass, const Memos::Compute& compute, bool renews) const {
  return memos_ ? memos_->get(pass.work, state_ / pass.key.bits(), compute, renews) : Memos::in_memory(compute);
}

void Corpus::after_round(std::string_view work, int64_t done, int64_t total) const {
  for (const MappedFile* file : table_->files()) file->release(file->bytes());
  const auto release = [](const TextColumn& column) {
    if (const MappedFile* file = column.blob().file()) file->release(file->bytes());
  };
  release(ids_);
  release(speakers_);
  std::ranges::for_each(texts_, release);
  if (progress_) progress_(work, done, total);
}

void Corpus::for_each(std::string_view work, const std::function<void(int64_t, const Utterance&)>& visit) const {
  constexpr int64_t kRowsInRound = 64 * kRowsInBlock;
  for (int64_t i = 0; i < size(); ++i) {
    visit(i, (*this)[i]);
    if ((i + 1) % kRowsInRound == 0 || i + 1 == size()) after_round(work, i + 1, size());
  }
}

void Corpus::in_parallel(std::string_view work_name, int64_t count, const std::function<void(int64_t)>& work,
                         const std::function<void(int64_t)>& then) const {
  const int64_t round = round_size();
  for (int64_t first = 0; first < count; first += round) {
    const int64_t end = std::min(count, first + round);
    parallel_for(end - first, threads_, [&](int64_t i) { work(first + i); });
    for (int64_t i = first; then && i < end; ++i) then(i);
    if (table_) after_round(work_name, end, count);
  }
}

CorpusSummary Corpus::summary() const {
  return tally<CorpusSummary>({"adding up rows"},
                              [](CorpusSummary& sum, int64_t i, const Utterance& row) { sum.add(i, row); });
}

double Corpus::seconds() const { return empty() ? 0 : static_cast<double>(summary().samples) / sample_rate_; }

std::vector<double> Corpus::durations() const {
  std::vector<double> all;
  all.reserve(size());
  for (const Utterance& utterance : *this) all.push_back(static_cast<double>(utterance.samples) / sample_rate_);
  return all;
}

std::vector<std::string_view> Corpus::texts() const {
  std::vector<std::string_view> all;
  all.reserve(size());
  for (const Utterance& utterance : *this) all.push_back(utterance.text);
  return all;
}

uint64_t Corpus::fingerprint() const {
  constexpr Pass kPass{"hashing rows"};
  return remembered(kPass, [&] {
    uint64_t hash = 0;
    for_each(kPass.work, [&](int64_t /*index*/, const Utterance& utterance) {
      hash = XXH64(utterance.id.data(), utterance.id.size(), hash);
      hash = XXH64(utterance.text.data(), utterance.text.size(), hash);
      hash = XXH64(&utterance.samples, sizeof utterance.samples, hash);
      if (utterance.segment) hash = XXH64(&*utterance.segment, sizeof(Segment), hash);
      if (utterance.channel >= 0) hash = XXH64(&utterance.channel, sizeof utterance.channel, hash);
      if (utterance.token_ids) hash = XXH64(utterance.token_ids->data(), utterance.token_ids->size(), hash);
    });
    return hash;
  });
}

void Corpus::hash_contents(int threads, const Pipes* pipes) {
  if (has_contents_ || empty()) return;
  // Many segments share a recording, which is then read once.
  std::unordered_map<std::string_view, int64_t> first_segments;
  std::vector<int64_t> sources(size());
  for (int64_t row = 0; row < size(); ++row) {
    const Utterance utterance = (*this)[row];
    const bool may_share = utterance.segment && !utterance.member;
    sources[row] = may_share ? first_segments.try_emplace(utterance.audio, row).first->second : row;
  }
  std::vector<uint64_t> contents(table_->size());
  std::vector<std::string> problems(size());
  parallel_for(size(), threads, [&](int64_t row) {
    try {
      if (sources[row] == row) contents[positions_[row]] = content_hash((*this)[row], pipes);
    } catch (const Error& error) {
      problems[row] = error.what();
    }
  });
  for (int64_t row = 0; row < size(); ++row) contents[positions_[row]] = contents[positions_[sources[row]]];
  state_ = state_ / checksum_of(packed(contents));
  contents_ = std::make_shared<const std::vector<uint64_t>>(std::move(contents));
  auto source = sources.begin();
  skip_if([&](const Utterance& /*utterance*/) { return problems[*source++]; });
}

uint64_t Corpus::content_fingerprint() const {
  constexpr Pass kPass{"hashing recordings"};
  return remembered(kPass, [&] {
    RandomKey hash(0);
    for_each(kPass.work, [&](int64_t /*index*/, const Utterance& utterance) { hash = hash / utterance.content; });
    return hash.bits();
  });
}

void Corpus::apply(const TextRules& rules) {
  if (rules == TextRules() || !table_) return;  // as they were read
  const Pass pass{"applying the text options", RandomKey(0) / packed(settings_of(rules)) / rules.summary()};
  const auto rewrite = [&](const WriteBytes& write) {
    TextColumn::Writer column(write);
    std::vector<std::vector<std::pair<int64_t, std::string>>> changed((table_->size() + kRowsInBlock - 1) /
                                                                      kRowsInBlock);
    const auto rewrite_block = [&](int64_t block) {
      for (int64_t at = block * kRowsInBlock; at < std::min(table_->size(), (block + 1) * kRowsInBlock); ++at) {
        const std::string_view old = at_position(at).text;
        if (!is_utf8(old)) continue;
        if (std::string text = rules.apply(old); text != old) changed[block].emplace_back(at, std::move(text));
      }
    };
    in_parallel(pass.work, std::ssize(changed), rewrite_block, [&](int64_t block) {
      for (const auto& [position, text] : std::exchange(changed[block], {})) column.add(position, text);
    });
    column.finish();
  };
  texts_.emplace_back(memo(pass, rewrite));
  state_ = state_ / pass.key.bits();
  refresh_skipped();
}

void Corpus::set_languages(std::vector<std::string> languages) {
  state_ = state_ / packed(languages);
  languages_ = std::make_shared<const std::vector<std::string>>(std::move(languages));
  refresh_skipped();
}

void Corpus::refresh_skipped() {
  for (Skipped& row : skipped_) row.utterance = at_position(row.utterance.position);
}

void Corpus::skip_if(const Reason& reason) {
  std::map<int64_t, std::string> reasons;
  for_each("screening rows", [&](int64_t index, const Utterance& utterance) {
    if (std::string why = reason(utterance); !why.empty()) reasons.emplace(index, std::move(why));
  });
  skip(reasons);
}

void Corpus::skip_if(const Pass& pass, const Reason& reason) {
  using Reasons = FirstOfEach<int64_t, std::string>;
  skip(tally<Reasons>(pass, [&](Reasons& reasons, int64_t index, const Utterance& utterance) {
         if (std::string why = reason(utterance); !why.empty()) reasons.found.emplace(index, std::move(why));
       }).found);
}

void Corpus::skip(const std::map<int64_t, std::string>& reasons) {
  if (reasons.empty()) return;
  const auto earlier = std::ssize(skipped_);
  constexpr uint32_t kGone = UINT32_MAX;
  for (const auto& [index, reason] : reasons) {
    state_ = state_ / index;
    skipped_.push_back({(*this)[index], reason});
    positions_[index] = kGone;
  }
  std::erase(positions_, kGone);
  std::inplace_merge(skipped_.begin(), skipped_.begin() + earlier, skipped_.end(),
                     [](const Skipped& a, const Skipped& b) { return a.utterance.position < b.utterance.position; });
}

Corpus Corpus::hold_out(const HoldOut& how) {
  const RandomKey key = how.key / std::bit_cast<uint64_t>(how.fraction) / (how.is_default ? 1 : 0) /
                        (how.settled ? checksum_of(packed(how.settled->rows)) : 0);
  const std::vector<int64_t> held = remembered({"holding out rows", key}, [&] { return rows_to_hold_out(*this, how); });
  std::vector<uint32_t> kept = std::exchange(positions_, {});
  std::vector<Skipped> skipped = std::exchange(skipped_, {});
  Corpus part = *this;
  part.held_out_ = 0;
  part.state_ = state_ / key.bits() / "held out";
  constexpr uint32_t kGone = UINT32_MAX;
  for (const int64_t index : held) part.positions_.push_back(std::exchange(kept[index], kGone));
  std::erase(kept, kGone);
  positions_ = std::move(kept);
  skipped_ = std::move(skipped);
  held_out_ += part.size();
  state_ = state_ / key.bits();
  return part;
}

}  // namespace ds::data
