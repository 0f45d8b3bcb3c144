#include "data/simulation/voices.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "common/strings.h"
#include "data/diarization/conversation_manifest.h"
#include "data/diarization/turns.h"
#include "data/simulation/speech_frames.h"

namespace ds::data {
namespace {

Clip decode(const Utterance& utterance, int sample_rate) {
  try {
    if (utterance.is_ready()) fail("it has features, but mixing needs audio");
    Clip clip{.samples = read_samples(utterance, sample_rate), .frame_samples = sample_rate / 100};
    const std::vector<bool>& speech = clip.speech = find_speech(clip.samples, clip.frame_samples);
    clip.first = std::find(speech.begin(), speech.end(), true) - speech.begin();
    clip.end = speech.rend() - std::find(speech.rbegin(), speech.rend(), true);
    if (clip.end == 0) fail("it holds no speech");
    return clip;
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

int64_t bytes_of(const Clip& clip) { return static_cast<int64_t>(sizeof clip + clip.samples.size() * sizeof(float)); }

// Two segments of one file in which different speakers talk at once, if there are any.
std::optional<std::pair<Utterance, Utterance>> find_crosstalk(const Corpus& corpus) {
  constexpr double kRounding = 0.011;                                // in seconds
  using Recording = std::tuple<std::string_view, int64_t, int64_t>;  // a file, and a place in it
  std::map<Recording, std::multimap<int64_t, Utterance>> by_file_and_start;
  for (const Utterance& utterance : corpus) {
    const Member member = utterance.member.value_or(Member());
    if (utterance.segment && !utterance.speaker.empty())
      by_file_and_start[{utterance.audio, member.block, member.offset}].emplace(utterance.segment->first, utterance);
  }
  for (const auto& [file, segments] : by_file_and_start) {
    for (auto one = segments.begin(); one != segments.end(); ++one) {
      const Utterance& earlier = one->second;
      const double seconds = static_cast<double>(earlier.samples) / corpus.sample_rate();
      const auto length = static_cast<int64_t>(static_cast<double>(earlier.segment->count) * (1 - kRounding / seconds));
      for (auto other = std::next(one); other != segments.end() && other->first < one->first + length; ++other) {
        if (other->second.speaker != earlier.speaker && other->second.channel == earlier.channel)
          return std::pair(earlier, other->second);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Corpus read_single_voices(const std::vector<std::string>& manifests, int sample_rate, int threads,
                          std::string_view advice, const Warn& warn, const Pipes* pipes) {
  constexpr std::string_view kNeed = "mixing needs utterances of single speakers";
  for (const std::string& manifest : manifests) {
    if (comes_with_rttm(manifest)) fail("{} lists conversations, with RTTM, but {}. {}", manifest, kNeed, advice);
  }
  Corpus corpus = Corpus::read(
      manifests, {.sample_rate = sample_rate, .threads = threads, .needs_text = false, .pipes = pipes}, warn);
  if (const auto pair = find_crosstalk(corpus))
    fail("the speakers of {} and {} overlap, but {}. {}", pair->first.where(), pair->second.where(), kNeed, advice);
  return corpus;
}

// Clips are drawn at random, so no order of eviction does better than the simplest.
class Voices::Store {
 public:
  Store(Corpus utterances, int64_t capacity)
      : corpus(std::move(utterances)), capacity_(capacity), clips_(corpus.size()) {}

  std::shared_ptr<const Clip> clip(int64_t index) {
    if (const std::lock_guard lock(mutex_); clips_[index]) return clips_[index];
    auto fresh = std::make_shared<const Clip>(decode(corpus[index], corpus.sample_rate()));
    const std::lock_guard lock(mutex_);
    if (clips_[index]) return fresh;
    clips_[index] = fresh;
    if (!fresh->problem.empty()) unusable_.insert(index);
    kept_.push_back(index);
    for (bytes_ += bytes_of(*fresh); bytes_ > capacity_; kept_.pop_front())
      bytes_ -= bytes_of(*std::exchange(clips_[kept_.front()], nullptr));
    return fresh;
  }

  int64_t growth() {
    const auto all = static_cast<int64_t>(corpus.seconds() * corpus.sample_rate() * sizeof(float));
    const std::lock_guard lock(mutex_);
    return std::max<int64_t>(std::min(all, capacity_) - bytes_, 0);
  }

  int64_t unusable() {
    const std::lock_guard lock(mutex_);
    return std::ssize(corpus.skipped()) + std::ssize(unusable_);
  }

  const Corpus corpus;

 private:
  const int64_t capacity_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Clip>> clips_;
  std::deque<int64_t> kept_;  // the oldest first
  std::set<int64_t> unusable_;
  int64_t bytes_ = 0;
};

Voices::Voices(Corpus utterances, int64_t cache_bytes, const Warn& warn)
    : store_(std::make_shared<Store>(std::move(utterances), cache_bytes)) {
  std::map<std::tuple<int32_t, std::string_view, std::string_view>, size_t> places;
  std::set<std::string> names;
  int64_t unnamed = 0;
  for (int64_t index = 0; index < corpus().size(); ++index) {
    const Utterance& utterance = corpus()[index];
    unnamed += utterance.speaker.empty() ? 1 : 0;
    const std::string_view speaker = utterance.speaker.empty() ? utterance.id : utterance.speaker;
    const auto [place, is_new] = places.try_emplace(
        {utterance.member ? utterance.set : 0, utterance.member ? "" : utterance.manifest, speaker}, speakers_.size());
    if (is_new) {
      std::string name = as_field(speaker);
      for (int copy = 2; !names.insert(name).second; ++copy) name = fmt::format("{}#{}", as_field(speaker), copy);
      speakers_.push_back({.name = name});
    }
    speakers_[place->second].utterances.push_back(index);
  }
  if (unnamed > 0)
    warn(fmt::format("no speaker is given for {}, so each counts as a different one", counted(unnamed, "utterance")));
}

const Corpus& Voices::corpus() const { return store_->corpus; }

std::shared_ptr<const Clip> Voices::clip(int64_t utterance) const { return store_->clip(utterance); }

uint64_t Voices::fingerprint() const {
  RandomKey hash(corpus().fingerprint());
  for (const Speaker& speaker : speakers_) {
    hash = hash / speaker.name;
    for (const int64_t utterance : speaker.utterances) hash = hash / utterance;
  }
  return hash.bits();
}

int64_t Voices::cache_growth() const { return store_->growth(); }

int64_t Voices::unusable() const { return store_->unusable(); }

int64_t Voices::put_last(int64_t wanted, RandomKey key) {
  std::map<int64_t, const Speaker*> speaker_at;  // by the position of an utterance
  for (const Speaker& speaker : speakers_) {
    for (const int64_t index : speaker.utterances) speaker_at[corpus()[index].position] = &speaker;
  }
  const auto name_of = [&](const Utterance& row) { return RandomKey(0) / speaker_at.at(row.position)->name; };
  std::set<std::string> held;
  const RowGroups groups = groups_of_speakers(corpus(), name_of, key);
  for (int64_t group = 0; group < groups.size(); ++group) {
    std::set<std::string> names;
    for (const int64_t index : groups[group]) names.insert(speaker_at.at(corpus()[index].position)->name);
    if (std::ssize(held) + std::ssize(names) <= wanted) held.merge(names);
  }
  std::stable_partition(speakers_.begin(), speakers_.end(), [&](const Speaker& s) { return !held.contains(s.name); });
  return std::ssize(held);
}

bool Voices::put_in_order(const std::vector<int64_t>& order) {
  const std::set<int64_t> distinct(order.begin(), order.end());
  if (order.size() != speakers_.size() || distinct.size() != order.size() || *distinct.begin() != 0 ||
      *distinct.rbegin() != std::ssize(order) - 1)
    return false;
  std::vector<Speaker> ordered;
  ordered.reserve(order.size());
  for (const int64_t index : order) ordered.push_back(std::move(speakers_[index]));
  speakers_ = std::move(ordered);
  return true;
}

Voices Voices::hold_out(const HoldOut& how, int least) {
  const int64_t all = std::ssize(speakers_);
  int64_t held = 0;
  if (all >= 2 * least) {
    held = std::clamp<int64_t>(std::llround(how.fraction * static_cast<double>(all)), least, all - least);
    if (!how.settled || !put_in_order(how.settled->speakers)) held = put_last(held, how.key);
  }
  if (held < least && !how.is_default) {
    fail(
        "validation on other speakers needs at least {} speakers in all, {} of whom share no recording with the rest, "
        "but there are {}",
        2 * least, least, all);
  }
  const int64_t kept = held < least ? all : all - held;
  Voices part = *this;
  part.speakers_.erase(part.speakers_.begin(), part.speakers_.begin() + kept);
  speakers_.resize(kept);
  return part;
}

}  // namespace ds::data
