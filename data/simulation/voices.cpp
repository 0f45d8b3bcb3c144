#include "data/simulation/voices.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "common/strings.h"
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

}  // namespace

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
    kept_.push_back(index);
    for (bytes_ += bytes_of(*fresh); bytes_ > capacity_; kept_.pop_front())
      bytes_ -= bytes_of(*std::exchange(clips_[kept_.front()], nullptr));
    return fresh;
  }

  const Corpus corpus;

 private:
  const int64_t capacity_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Clip>> clips_;
  std::deque<int64_t> kept_;  // the oldest first
  int64_t bytes_ = 0;
};

Voices::Voices(Corpus utterances, int64_t cache_bytes, const Warn& warn)
    : store_(std::make_shared<Store>(std::move(utterances), cache_bytes)) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::set<std::string> names;
  int64_t unnamed = 0;
  for (int64_t index = 0; index < corpus().size(); ++index) {
    const Utterance& utterance = corpus()[index];
    unnamed += utterance.speaker.empty() ? 1 : 0;
    const std::string_view speaker = utterance.speaker.empty() ? utterance.id : utterance.speaker;
    const auto [place, is_new] = places.try_emplace({utterance.manifest, speaker}, speakers_.size());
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

std::string Voices::describe() const {
  RandomKey hash(corpus().fingerprint());
  for (const Speaker& speaker : speakers_) {
    hash = hash / speaker.name;
    for (const int64_t utterance : speaker.utterances) hash = hash / utterance;
  }
  return fmt::format("{} with hash {:016x}", counted(std::ssize(speakers_), "speaker"), hash.bits());
}

Voices Voices::hold_out(double fraction, int least, RandomKey key) {
  const int64_t all = std::ssize(speakers_);
  if (all < 2 * least)
    fail("validation on other speakers needs at least {} speakers in all, but there are {}", 2 * least, all);
  const auto kept = all - std::clamp<int64_t>(std::llround(fraction * static_cast<double>(all)), least, all - least);
  Random(key).shuffle(speakers_);
  Voices part = *this;
  part.speakers_.erase(part.speakers_.begin(), part.speakers_.begin() + kept);
  speakers_.resize(kept);
  return part;
}

}  // namespace ds::data
