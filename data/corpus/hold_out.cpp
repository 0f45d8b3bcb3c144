#include "data/corpus/hold_out.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/strings.h"
#include "data/corpus/corpus.h"

namespace ds::data {
namespace {

std::optional<RandomKey> no_key(const Utterance& /*row*/) { return std::nullopt; }

std::optional<RandomKey> speaker_key(const Utterance& row) {
  return row.speaker.empty() ? std::nullopt : std::optional(RandomKey(0) / row.speaker);
}

RandomKey recording_key(const Utterance& row) { return RandomKey(row.content); }

RandomKey minute_key(const Utterance& row) {
  return recording_key(row) / (row.segment ? row.segment->first / (int64_t{60} * row.file_rate) : 0);
}

// A union-find over the rows, in which each root has the least hash of its group.
RowGroups linked_groups(const Corpus& corpus, RandomKey (*audio)(const Utterance&), const RowKey& speaker,
                        RandomKey key) {
  using Keyed = std::vector<std::pair<uint64_t, uint32_t>>;
  std::vector<uint32_t> parents(corpus.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&parents](uint32_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
  };
  std::vector<uint64_t> hashes(corpus.size());
  Keyed keyed;
  keyed.reserve(corpus.size());
  const auto link_equal_keys = [&] {
    std::ranges::sort(keyed);
    for (size_t i = 1; i < keyed.size(); ++i) {
      if (keyed[i].first != keyed[i - 1].first) continue;
      const uint32_t one = root_of(keyed[i].second), other = root_of(keyed[i - 1].second);
      hashes[one] < hashes[other] ? parents[other] = one : parents[one] = other;
    }
    keyed.clear();
  };
  constexpr std::string_view kWork = "holding out rows";
  corpus.for_each(kWork, [&](int64_t index, const Utterance& row) {
    const std::optional<RandomKey> name = speaker(row);
    hashes[index] = (key / name.value_or(audio(row)).bits()).bits();
    if (name) keyed.emplace_back(name->bits(), index);
  });
  link_equal_keys();
  corpus.for_each(kWork, [&](int64_t index, const Utterance& row) { keyed.emplace_back(audio(row).bits(), index); });
  link_equal_keys();

  for (uint32_t row = 0; row < parents.size(); ++row) keyed.emplace_back(hashes[root_of(row)], row);
  std::ranges::sort(keyed);
  RowGroups groups{.rows = std::move(parents)};
  for (uint32_t i = 0; i < keyed.size(); ++i) {
    groups.rows[i] = keyed[i].second;
    if (i == 0 || keyed[i].first != keyed[i - 1].first) groups.starts.push_back(i);
  }
  groups.starts.push_back(keyed.size());
  return groups;
}

// Takes each group that brings the number of rows nearer to `target`. Gives none rather than all.
std::vector<int64_t> pick_rows(const RowGroups& groups, int64_t target, int64_t all) {
  std::vector<int64_t> picked;
  for (int64_t group = 0; group < groups.size(); ++group) {
    const std::span<const uint32_t> rows = groups[group];
    if (std::ssize(rows) < 2 * (target - std::ssize(picked))) picked.insert(picked.end(), rows.begin(), rows.end());
  }
  return std::ssize(picked) < all ? picked : std::vector<int64_t>();
}

std::vector<int64_t> choose_rows(const Corpus& corpus, const HoldOut& how) {
  const int64_t all = corpus.size();
  const int64_t target = std::clamp<int64_t>(std::llround(how.fraction * static_cast<double>(all)), 1, all - 1);
  const auto comes_near = [target](const std::vector<int64_t>& rows) { return 2 * std::ssize(rows) >= target; };

  const RowGroups speakers = groups_of_speakers(corpus, speaker_key, how.key);
  std::vector<int64_t> rows = pick_rows(speakers, target, all);
  if (static_cast<double>(speakers.size()) * how.fraction >= 1 && comes_near(rows)) return rows;

  const RowGroups recordings = groups_of_speakers(corpus, no_key, how.key);
  rows = pick_rows(recordings, target, all);
  if (comes_near(rows)) return rows;
  if (how.is_default) return pick_rows(linked_groups(corpus, minute_key, no_key, how.key), target, all);
  if (!rows.empty()) return rows;
  if (recordings.size() == 1) {
    fail("--val-fraction keeps the rows of a recording together, and all {} are of one. Give --val-manifest instead.",
         counted(all, "row"));
  }
  std::span<const uint32_t> least = recordings[0];
  for (int64_t group = 1; group < recordings.size(); ++group) {
    if (recordings[group].size() < least.size()) least = recordings[group];
  }
  return {least.begin(), least.end()};
}

bool leaves_two_parts(const std::vector<int64_t>& rows, int64_t all) {
  return !rows.empty() && std::ssize(rows) < all &&
         std::all_of(rows.begin(), rows.end(), [all](int64_t row) { return row >= 0 && row < all; });
}

}  // namespace

RowGroups groups_of_speakers(const Corpus& corpus, const RowKey& speaker, RandomKey key) {
  return linked_groups(corpus, recording_key, speaker, key);
}

std::vector<int64_t> rows_to_hold_out(const Corpus& corpus, const HoldOut& how) {
  if (corpus.size() < 2) fail("a validation set cannot be held out of {}", counted(corpus.size(), "usable row"));
  const bool is_settled = how.settled && leaves_two_parts(how.settled->rows, corpus.size());
  std::vector<int64_t> held = is_settled ? how.settled->rows : choose_rows(corpus, how);
  std::ranges::sort(held);
  held.erase(std::unique(held.begin(), held.end()), held.end());
  return held;
}

}  // namespace ds::data
