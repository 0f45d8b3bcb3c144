#include "data/manifests/corpus.h"

#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

#include "common/parallel_for.h"
#include "data/audio/audio_file.h"
#include "data/manifests/content_hash.h"
#include "data/manifests/string_arena.h"
#include "data/text/text_rules.h"

namespace ds::data {

std::string Utterance::why_not_silent() const {
  return has_transcript() ? "it has a transcript, but is digital silence: every sample is zero" : "";
}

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

void Corpus::hash_contents(int threads, const Pipes* pipes) {
  // Many segments share a recording, which is then read once.
  std::unordered_map<std::string_view, int64_t> first_segments;
  std::vector<int64_t> sources(size());
  for (int64_t row = 0; row < size(); ++row) {
    const Utterance& utterance = utterances_[row];
    sources[row] = utterance.segment ? first_segments.try_emplace(utterance.audio, row).first->second : row;
  }
  std::vector<std::string> problems(size());
  parallel_for(size(), threads, [&](int64_t row) {
    try {
      if (sources[row] == row) utterances_[row].content = content_hash(utterances_[row], pipes);
    } catch (const Error& error) {
      problems[row] = error.what();
    }
  });
  for (int64_t row = 0; row < size(); ++row) utterances_[row].content = utterances_[sources[row]].content;
  auto source = sources.begin();
  skip_if([&](const Utterance& /*utterance*/) { return problems[*source++]; });
}

uint64_t Corpus::content_fingerprint() const {
  RandomKey hash(0);
  for (const Utterance& utterance : utterances_) hash = hash / utterance.content;
  return hash.bits();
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

Corpus Corpus::hold_out(const HoldOut& how) {
  const std::vector<bool> held = rows_to_hold_out(*this, how);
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
  held_out_ += part.size();
  return part;
}

std::vector<float> read_samples(const Utterance& utterance, int sample_rate) {
  const std::optional<Segment>& segment = utterance.segment;
  std::vector<float> samples = segment
                                   ? read_audio_segment(utterance.source(), sample_rate, segment->first, segment->count)
                                   : read_audio(utterance.source(), sample_rate);
  if (std::ssize(samples) != utterance.samples) {
    fail("{} has changed since the manifest was read: it had {} samples and has {}", utterance.audio, utterance.samples,
         samples.size());
  }
  return samples;
}

}  // namespace ds::data
