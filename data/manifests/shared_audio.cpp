#include "data/manifests/shared_audio.h"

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

}  // namespace

// Only rows whose files have a name in common cost a call to the system.
std::vector<SharedAudio> find_shared_audio(const Corpus& corpus, const Corpus& other) {
  std::unordered_set<std::string_view> names;
  for (const Utterance& utterance : corpus) names.insert(last_name_of(utterance));
  std::map<Whereabouts, std::vector<int64_t>> users;
  for (int64_t i = 0; i < other.size(); ++i) {
    if (!names.contains(last_name_of(other[i]))) continue;
    if (const std::optional<Whereabouts> file = whereabouts_of(other[i])) users[*file].push_back(i);
  }
  std::vector<SharedAudio> shared;
  for (int64_t i = 0; !users.empty() && i < corpus.size(); ++i) {
    const std::optional<Whereabouts> file = whereabouts_of(corpus[i]);
    const auto same_file = file ? users.find(*file) : users.end();
    if (same_file == users.end()) continue;
    const std::vector<int64_t>& rows = same_file->second;
    const auto match =
        std::find_if(rows.begin(), rows.end(), [&](int64_t j) { return mostly_overlap(corpus[i], other[j]); });
    if (match != rows.end()) shared.push_back({i, *match});
  }
  return shared;
}

}  // namespace ds::data
