#include "data/manifests/hold_out.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "common/strings.h"
#include "data/manifests/corpus.h"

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
  std::vector<int64_t> parents(corpus.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&parents](int64_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
  };
  std::vector<uint64_t> hashes(corpus.size());
  std::unordered_map<uint64_t, int64_t> first_with;
  for (int64_t row = 0; row < corpus.size(); ++row) {
    const RandomKey sound = audio(corpus[row]), name = speaker(corpus[row]).value_or(sound);
    hashes[row] = (key / name.bits()).bits();
    for (const RandomKey link : {sound, name}) {
      const int64_t own = root_of(row), other = root_of(first_with.try_emplace(link.bits(), row).first->second);
      if (hashes[own] < hashes[other]) {
        parents[other] = own;
      } else {
        parents[own] = other;
      }
    }
  }
  std::map<uint64_t, std::vector<int64_t>> by_hash;
  for (int64_t row = 0; row < corpus.size(); ++row) by_hash[hashes[root_of(row)]].push_back(row);
  RowGroups groups;
  groups.reserve(by_hash.size());
  for (auto& [hash, rows] : by_hash) groups.push_back(std::move(rows));
  return groups;
}

// Takes each group that brings the number of rows nearer to `target`. Gives none rather than all.
std::vector<int64_t> pick_rows(const RowGroups& groups, int64_t target, int64_t all) {
  std::vector<int64_t> picked;
  for (const std::vector<int64_t>& rows : groups) {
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
  return *std::min_element(recordings.begin(), recordings.end(),
                           [](const auto& a, const auto& b) { return a.size() < b.size(); });
}

bool leaves_two_parts(const std::vector<int64_t>& rows, int64_t all) {
  return !rows.empty() && std::ssize(rows) < all &&
         std::all_of(rows.begin(), rows.end(), [all](int64_t row) { return row >= 0 && row < all; });
}

}  // namespace

RowGroups groups_of_speakers(const Corpus& corpus, const RowKey& speaker, RandomKey key) {
  return linked_groups(corpus, recording_key, speaker, key);
}

std::vector<bool> rows_to_hold_out(const Corpus& corpus, const HoldOut& how) {
  if (corpus.size() < 2) fail("a validation set cannot be held out of {}", counted(corpus.size(), "usable row"));
  std::vector<bool> held(corpus.size());
  const bool is_settled = how.settled && leaves_two_parts(how.settled->rows, corpus.size());
  for (const int64_t row : is_settled ? how.settled->rows : choose_rows(corpus, how)) held[row] = true;
  return held;
}

}  // namespace ds::data
