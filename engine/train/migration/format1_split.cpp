#include "engine/train/migration/format1_split.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace ds {
namespace {

// A row with no speaker stands alone.
std::vector<std::vector<int64_t>> rows_by_speaker(const data::Corpus& corpus) {
  std::vector<std::vector<int64_t>> groups;
  std::unordered_map<std::string_view, size_t> places;
  for (int64_t row = 0; row < corpus.size(); ++row) {
    const std::string_view speaker = corpus[row].speaker;
    const size_t place = speaker.empty() ? groups.size() : places.try_emplace(speaker, groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(row);
  }
  return groups;
}

std::vector<int64_t> shuffled_indices(int64_t count, RandomKey key) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  Random(key).shuffle(order);
  return order;
}

}  // namespace

std::vector<int64_t> rows_held_out_in_format_1(const data::Corpus& corpus, double fraction, RandomKey key) {
  const int64_t all = corpus.size();
  if (all < 2) return {};
  const int64_t target = std::clamp<int64_t>(std::llround(fraction * static_cast<double>(all)), 1, all - 1);

  const std::vector<std::vector<int64_t>> speakers = rows_by_speaker(corpus);
  std::vector<int64_t> rows;
  for (const int64_t speaker : shuffled_indices(std::ssize(speakers), key)) {
    const std::vector<int64_t>& own = speakers[speaker];
    if (std::ssize(own) < 2 * (target - std::ssize(rows))) rows.insert(rows.end(), own.begin(), own.end());
  }
  const bool has_enough_speakers = static_cast<double>(speakers.size()) * fraction >= 1;
  if (!has_enough_speakers || 2 * std::ssize(rows) < target || std::ssize(rows) == all) {
    rows = shuffled_indices(all, key);
    rows.resize(target);
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

std::vector<int64_t> speaker_order_of_format_1(int64_t speakers, RandomKey key) {
  return shuffled_indices(speakers, key);
}

}  // namespace ds
