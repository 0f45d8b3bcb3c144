#include "data/manifests/corpus.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "data/audio/audio_file.h"
#include "data/manifests/string_arena.h"
#include "data/text/text_rules.h"

namespace ds::data {
namespace {

// Picks groups in a random order, each only if it brings the number of their members nearer to `target`.
std::vector<bool> pick_groups(const std::vector<int64_t>& sizes, int64_t target, RandomKey key) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  Random(key).shuffle(order);
  std::vector<bool> picked(sizes.size());
  int64_t missing = target;
  for (const size_t group : order) {
    if (sizes[group] >= 2 * missing) continue;
    picked[group] = true;
    missing -= sizes[group];
  }
  return picked;
}

// Marks the utterances of whole speakers, or returns nothing if there are too few speakers to come near `target`.
// An utterance with no speaker stands alone.
std::vector<bool> pick_speakers(const std::deque<Utterance>& utterances, double fraction, int64_t target,
                                RandomKey key) {
  std::unordered_map<std::string_view, size_t> speakers;
  std::vector<size_t> group_of;
  std::vector<int64_t> sizes;
  for (const Utterance& utterance : utterances) {
    const size_t fresh = sizes.size();
    const size_t group = utterance.speaker.empty() ? fresh : speakers.emplace(utterance.speaker, fresh).first->second;
    if (group == fresh) sizes.push_back(0);
    ++sizes[group];
    group_of.push_back(group);
  }
  if (static_cast<double>(sizes.size()) * fraction < 1) return {};

  const std::vector<bool> picked = pick_groups(sizes, target, key);
  std::vector<bool> held(utterances.size());
  for (size_t i = 0; i < held.size(); ++i) held[i] = picked[group_of[i]];
  const int64_t count = std::count(held.begin(), held.end(), true);
  if (2 * count < target || count == std::ssize(held)) return {};
  return held;
}

}  // namespace

std::string Utterance::where() const {
  return line > 0 ? fmt::format("\"{}\" ({} line {})", id, manifest, line) : fmt::format("\"{}\" ({})", id, manifest);
}

std::string Skipped::message() const { return fmt::format("{}: {}", utterance.where(), reason); }

void Corpus::add(Utterance item, std::string problem) {
  if (!strings_) strings_ = std::make_shared<StringArena>();
  for (const auto text : {&Utterance::id, &Utterance::audio, &Utterance::text, &Utterance::speaker,
                          &Utterance::manifest, &Utterance::features, &Utterance::tokens}) {
    const bool as_before = !empty() && utterances_.back().*text == item.*text;
    item.*text = as_before ? utterances_.back().*text : strings_->keep(item.*text);
  }
  if (item.token_ids) item.token_ids = strings_->keep(*item.token_ids);
  item.position = added_++;
  if (problem.empty()) {
    utterances_.push_back(item);
  } else {
    skipped_.push_back({item, std::move(problem)});
  }
}

double Corpus::seconds() const {
  int64_t samples = 0;
  for (const Utterance& utterance : utterances_) samples += utterance.samples;
  return samples == 0 ? 0 : static_cast<double>(samples) / sample_rate_;
}

std::vector<double> Corpus::durations() const {
  std::vector<double> all;
  all.reserve(utterances_.size());
  for (const Utterance& utterance : utterances_) all.push_back(static_cast<double>(utterance.samples) / sample_rate_);
  return all;
}

std::vector<std::string_view> Corpus::texts() const {
  std::vector<std::string_view> all;
  all.reserve(utterances_.size());
  for (const Utterance& utterance : utterances_) all.push_back(utterance.text);
  return all;
}

uint64_t Corpus::fingerprint() const {
  uint64_t hash = 0;
  for (const Utterance& utterance : utterances_) {
    hash = XXH64(utterance.id.data(), utterance.id.size(), hash);
    hash = XXH64(utterance.text.data(), utterance.text.size(), hash);
    hash = XXH64(&utterance.samples, sizeof utterance.samples, hash);
    if (utterance.segment) hash = XXH64(&*utterance.segment, sizeof(Segment), hash);
    if (utterance.channel >= 0) hash = XXH64(&utterance.channel, sizeof utterance.channel, hash);
    if (utterance.token_ids) hash = XXH64(utterance.token_ids->data(), utterance.token_ids->size(), hash);
  }
  return hash;
}

void Corpus::apply(const TextRules& rules) {
  if (rules == TextRules()) return;  // as they were read
  const auto rewrite = [&](Utterance& utterance) {
    if (!is_utf8(utterance.text)) return;
    if (const std::string text = rules.apply(utterance.text); text != utterance.text)
      utterance.text = strings_->keep(text);
  };
  for (Utterance& utterance : utterances_) rewrite(utterance);
  for (Skipped& skipped : skipped_) rewrite(skipped.utterance);
}

void Corpus::skip_if(const std::function<std::string(const Utterance&)>& reason) {
  const auto earlier = std::ssize(skipped_);
  size_t kept = 0;
  for (const Utterance& utterance : utterances_) {
    if (std::string why = reason(utterance); why.empty()) {
      utterances_[kept++] = utterance;
    } else {
      skipped_.push_back({utterance, std::move(why)});
    }
  }
  utterances_.resize(kept);
  std::inplace_merge(skipped_.begin(), skipped_.begin() + earlier, skipped_.end(),
                     [](const Skipped& a, const Skipped& b) { return a.utterance.position < b.utterance.position; });
}

Corpus Corpus::hold_out(double fraction, RandomKey key) {
  if (size() < 2) fail("a validation set cannot be held out of {} usable utterance(s)", size());
  const int64_t target = std::clamp<int64_t>(std::llround(fraction * static_cast<double>(size())), 1, size() - 1);
  std::vector<bool> held = pick_speakers(utterances_, fraction, target, key);
  if (held.empty()) held = pick_groups(std::vector<int64_t>(size(), 1), target, key);

  Corpus part;
  part.strings_ = strings_;
  part.sample_rate_ = sample_rate_;
  part.added_ = added_;
  size_t kept = 0;
  for (size_t i = 0; i < held.size(); ++i) {
    if (held[i]) {
      part.utterances_.push_back(utterances_[i]);
    } else {
      utterances_[kept++] = utterances_[i];
    }
  }
  utterances_.resize(kept);
  return part;
}

std::vector<float> read_samples(const Utterance& utterance, int sample_rate) {
  const std::optional<Segment>& segment = utterance.segment;
  std::vector<float> samples =
      segment ? read_audio_segment(utterance.audio, sample_rate, segment->first, segment->count, utterance.channel)
              : read_audio(utterance.audio, sample_rate);
  if (std::ssize(samples) != utterance.samples) {
    fail("{} has changed since the manifest was read: it had {} samples and has {}", utterance.audio, utterance.samples,
         samples.size());
  }
  return samples;
}

}  // namespace ds::data
