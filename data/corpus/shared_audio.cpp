#include "data/corpus/shared_audio.h"

#include <sys/stat.h>

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>
#include <unordered_set>

#include "data/kaldi/matrix_place.h"
#include "data/manifests/paths.h"

namespace ds::data {
namespace {

// The device, the inode and the offset in an archive.
using Whereabouts = std::tuple<dev_t, ino_t, int64_t>;

std::string_view last_name_of(const Utterance& utterance) {
  const std::string_view place = utterance.is_ready() ? utterance.features : utterance.audio;
  return place.substr(place.rfind('/') + 1);
}

std::optional<Whereabouts> whereabouts_of(const Utterance& utterance) {
  const std::string_view written = utterance.is_ready() ? utterance.features : utterance.audio;
  const bool is_in_archive = utterance.is_ready() || (archive_of(written) != written && !written.ends_with(']'));
  const MatrixPlace place = is_in_archive ? MatrixPlace::parse(written) : MatrixPlace{.path = std::string(written)};
  struct stat status {};
  if (::stat(place.path.c_str(), &status) != 0) return std::nullopt;
  return Whereabouts(status.st_dev, status.st_ino, place.offset.value_or(0));
}

bool mostly_overlap(const Utterance& one, const Utterance& other) {
  if (one.is_ready()) return last_name_of(one) == last_name_of(other);  // which ends in any range of rows
  if (one.channel >= 0 && other.channel >= 0 && one.channel != other.channel) return false;
  constexpr Segment kWhole{0, std::numeric_limits<int64_t>::max()};
  const Segment a = one.segment.value_or(kWhole), b = other.segment.value_or(kWhole);
  return std::min(a.first + a.count, b.first + b.count) - std::max(a.first, b.first) > std::min(a.count, b.count) / 2;
}

constexpr std::string_view kComparing = "comparing sets";

// Only rows whose files have a name in common cost a call to the system.
std::vector<SharedAudio> compare_audio(const Corpus& corpus, const Corpus& other) {
  std::unordered_set<std::string_view> names;
  std::unordered_set<uint64_t> contents;
  bool has_members = false;
  corpus.for_each(kComparing, [&](int64_t /*index*/, const Utterance& row) {
    if (!row.member) names.insert(last_name_of(row));
    if (row.content != 0) contents.insert(row.content);
    has_members = has_members || row.member;
  });
  std::map<Whereabouts, std::vector<int64_t>> by_file;
  std::map<uint64_t, std::vector<int64_t>> by_content;
  other.for_each(kComparing, [&](int64_t index, const Utterance& row) {
    if ((has_members || row.member) && contents.contains(row.content)) by_content[row.content].push_back(index);
    if (row.member || !names.contains(last_name_of(row))) return;
    if (const std::optional<Whereabouts> file = whereabouts_of(row)) by_file[*file].push_back(index);
  });

  std::vector<SharedAudio> shared;
  for (int64_t i = 0; i < corpus.size(); ++i) {
    const Utterance row = corpus[i];
    const auto match_in = [&](const auto& users, const auto& key) {
      const auto found = users.find(key);
      if (found == users.end()) return false;
      const auto match = std::ranges::find_if(found->second, [&](int64_t j) { return mostly_overlap(row, other[j]); });
      if (match != found->second.end()) shared.push_back({i, *match});
      return match != found->second.end();
    };
    if (match_in(by_content, row.content) || by_file.empty() || row.member) continue;
    if (const std::optional<Whereabouts> file = whereabouts_of(row)) match_in(by_file, *file);
  }
  return shared;
}

}  // namespace

std::vector<SharedAudio> find_shared_audio(const Corpus& corpus, const Corpus& other) {
  return other.remembered({kComparing, corpus.state()}, [&] { return compare_audio(corpus, other); });
}

}  // namespace ds::data
