#include "data/batching/survey.h"

#include <xxhash.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/parallel_for.h"
#include "data/audio/audio_file.h"
#include "data/batching/front_end.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// 0 if every value is zero. Audio is taken at its own rate, and a whole file, which may last hours, a block at a time.
uint64_t hash_of_values(const Utterance& utterance) {
  constexpr int64_t kBlock = 1 << 16;
  uint64_t hash = 0;
  bool has_sound = false;
  const auto add = [&](const std::vector<float>& values) {
    has_sound = has_sound || std::any_of(values.begin(), values.end(), [](float value) { return value != 0; });
    for (int64_t at = 0; at < std::ssize(values); at += kBlock)
      hash = XXH3_64bits_withSeed(&values[at], std::min(kBlock, std::ssize(values) - at) * sizeof(float), hash);
    return !values.empty();
  };
  if (utterance.is_ready()) {
    add(read_ready_features(utterance));
  } else if (const std::optional<Segment>& segment = utterance.segment) {
    add(read_audio_segment(utterance.source(), utterance.file_rate, segment->first, segment->count));
  } else {
    const AudioSource source = utterance.file_channels > 1 ? audible(utterance.source()) : utterance.source();
    for (AudioStream stream(source, utterance.file_rate); add(stream.read(kBlock));) {
    }
  }
  return has_sound ? hash : 0;
}

}  // namespace

Survey::Survey(Corpus rows, bool decodes, int threads) : corpus(std::move(rows)) {
  if (decodes) decode(threads);
  if (decodes) channel_notes.emplace(corpus, corpus.size(), threads);
  count();
}

void Survey::decode(int threads) {
  std::vector<uint64_t> hashes(corpus.size());
  std::vector<std::string> problems(corpus.size());
  parallel_for(corpus.size(), threads, [&](int64_t index) {
    try {
      hashes[index] = hash_of_values(corpus[index]);
      if (hashes[index] == 0 && !corpus[index].is_ready()) problems[index] = corpus[index].why_not_silent();
    } catch (const Error& error) {
      problems[index] = error.what();
    }
  });
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (!problems[i].empty()) continue;
    if (hashes[i] == 0) silent.push_back(std::ssize(hashes_));
    hashes_.push_back(hashes[i]);
  }
  auto problem = problems.begin();
  corpus.skip_if([&](const Utterance& /*utterance*/) { return std::move(*problem++); });
}

void Survey::count() {
  std::unordered_set<std::string_view> names;
  for (int64_t i = 0; i < corpus.size(); ++i) {
    const Utterance& utterance = corpus[i];
    if (utterance.is_ready()) {
      ++feature_widths[utterance.width];
    } else {
      ++sample_rates[utterance.file_rate];
      ++channels[utterance.file_channels];
    }
    if (!utterance.speaker.empty()) names.insert(utterance.speaker);
    if (utterance.text.empty()) ++empty_transcripts;
    for (const char32_t character : code_points(utterance.text))
      ++alphabet.try_emplace(character, Character{.first_index = i}).first->second.count;
  }
  speakers = std::ssize(names);

  std::vector<double> seconds = corpus.durations();
  if (seconds.empty()) return;
  std::sort(seconds.begin(), seconds.end());
  const size_t size = seconds.size();
  durations = {.shortest = seconds.front(),
               .median = (seconds[(size - 1) / 2] + seconds[size / 2]) / 2,
               .percentile_95 = seconds[(size * 95 + 99) / 100 - 1],
               .longest = seconds.back()};
}

std::vector<SharedAudio> Survey::shared_with(const Survey& other) const {
  std::map<int64_t, int64_t> matches;
  for (const SharedAudio& pair : find_shared_audio(corpus, other.corpus)) matches[pair.index] = pair.other_index;
  std::unordered_map<uint64_t, int64_t> first_with;
  for (int64_t i = 0; i < std::ssize(other.hashes_); ++i) first_with.try_emplace(other.hashes_[i], i);
  for (int64_t i = 0; i < std::ssize(hashes_); ++i) {
    const auto copy = first_with.find(hashes_[i]);
    if (hashes_[i] != 0 && copy != first_with.end()) matches.try_emplace(i, copy->second);
  }
  std::vector<SharedAudio> shared;
  shared.reserve(matches.size());
  for (const auto& [index, other_index] : matches) shared.push_back({index, other_index});
  return shared;
}

}  // namespace ds::data
