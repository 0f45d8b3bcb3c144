#include "data/simulation/mixer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "common/profile.h"
#include "common/strings.h"
#include "data/audio/level.h"
#include "data/audio/sound_hash.h"
#include "data/corpus/content_hash.h"

namespace ds::data {
namespace {

// In frames of a clip. The speech lies inside the audio.
struct MixturePiece {
  int64_t audio_first, speech_first, speech_end, audio_end;
};

// Some of the quiet around the speech comes with it, so that a model cannot find a turn by where the digital silence
// stops.
MixturePiece draw_piece(const Clip& clip, const SimulateOptions& options, Random& random) {
  constexpr int64_t kFramesPerSecond = 100, kMargin = 20;
  int64_t first = clip.first, end = clip.end;
  if (options.max_turn > 0 && static_cast<double>(end - first) > options.max_turn * kFramesPerSecond) {
    const auto length = static_cast<int64_t>(random.uniform(options.min_turn, options.max_turn) * kFramesPerSecond);
    first += random.below(end - first - length + 1);
    while (!clip.speech[first]) ++first;
    end = std::min(end, first + length);
    while (!clip.speech[end - 1]) --end;
  }
  MixturePiece piece{first, first, end, end};
  while (piece.audio_first > std::max<int64_t>(first - kMargin, 0) && !clip.speech[piece.audio_first - 1])
    --piece.audio_first;
  while (piece.audio_end < std::min<int64_t>(end + kMargin, std::ssize(clip.speech)) && !clip.speech[piece.audio_end])
    ++piece.audio_end;
  return piece;
}

// By cubic interpolation. resample() is cleaner, but designing its filter for each new speed takes longer than all the
// rest of a mixture.
std::vector<float> played_at(std::span<const float> samples, double speed) {
  if (speed == 1) return {samples.begin(), samples.end()};
  std::vector<float> result(static_cast<size_t>(static_cast<double>(samples.size() - 3) / speed));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const double place = static_cast<double>(i) * speed;
    const auto whole = static_cast<int64_t>(place);
    const auto t = static_cast<float>(place - static_cast<double>(whole));
    const float a = samples[whole], b = samples[whole + 1], c = samples[whole + 2], d = samples[whole + 3];
    result[i] = b + 0.5F * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
  }
  return result;
}

// A cut through speech would click.
void fade_ends(std::span<float> samples, size_t length) {
  for (size_t i = 0; i < std::min(length, samples.size() / 2); ++i) {
    const float weight = static_cast<float>(i) / static_cast<float>(length);
    samples[i] *= weight;
    samples[samples.size() - 1 - i] *= weight;
  }
}

// From white to nearly brown.
void add_coloured_noise(std::span<float> samples, double level, Random& random) {
  const auto memory = static_cast<float>(1 - std::pow(0.02, random.uniform()));
  std::vector<float> noise(samples.size());
  float last = 0;
  for (float& value : noise) value = last = memory * last + static_cast<float>(random.uniform(-1, 1));
  const auto scale = static_cast<float>(level * std::sqrt(energy(samples) / energy(noise)));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] += scale * noise[i];
}

void keep_within_full_scale(std::span<float> samples) {
  if (std::none_of(samples.begin(), samples.end(), [](float sample) { return std::abs(sample) > 1; })) return;
  const auto [low, high] = std::minmax_element(samples.begin(), samples.end());
  const float peak = std::max(-*low, *high);
  for (float& sample : samples) sample /= peak;
}

}  // namespace

// One speaker's usable utterances in order, round and round from a random one.
class Mixer::Speech {
 public:
  Speech(const Voices& voices, const Voices::Speaker& speaker, Random& random, std::vector<Skipped>& unusable)
      : voices_(voices), speaker_(speaker), unusable_(unusable), at_(random.below(std::ssize(speaker.utterances))) {}

  const std::string& name() const { return speaker_.name; }
  int sample_rate() const { return voices_.corpus().sample_rate(); }

  // Null if none can be used.
  std::shared_ptr<const Clip> current() {
    for (size_t tried = 0; tried < speaker_.utterances.size(); ++tried, advance()) {
      const int64_t index = speaker_.utterances[at_];
      std::shared_ptr<const Clip> clip = voices_.clip(index);
      if (clip->problem.empty()) return clip;
      unusable_.push_back({voices_.corpus()[index], clip->problem});
    }
    return nullptr;
  }
  void advance() { at_ = (at_ + 1) % speaker_.utterances.size(); }

 private:
  const Voices& voices_;
  const Voices::Speaker& speaker_;
  std::vector<Skipped>& unusable_;
  size_t at_;
};

Mixer::Mixer(const SimulateOptions& options, const Warn& warn)
    : options_(options), speaker_counts_(options.speaker_counts()), noise_snrs_(options.snrs()) {
  const auto audible_within = [this](double seconds) -> FileCheck {
    return [this, seconds](const std::filesystem::path& path) {
      sounds_ = sounds_ / hash_of_sound(path, seconds);
      contents_ = contents_ / content_hash(path);
    };
  };
  if (!options.noise_dir.empty())
    noises_.emplace(options.noise_dir, warn, audible_within(std::numeric_limits<double>::infinity()));
  if (!options.rir_dir.empty()) rooms_.emplace(options.rir_dir, warn, audible_within(RoomFolder::kSeconds));
}

void Mixer::require_enough(const Voices& voices) const {
  if (const auto known = std::ssize(voices.speakers()); known < options_.most_speakers())
    fail("a mixture needs {}, but the manifests have {}", counted(options_.most_speakers(), "speaker"), known);
}

Mixture Mixer::mix(const Voices& voices, RandomKey key) const {
  const profile::Span span("mix a conversation");
  const int sample_rate = voices.corpus().sample_rate();
  Random casting(key / "speakers");
  const int speakers = speaker_counts_[casting.below(std::ssize(speaker_counts_))];
  Mixture mixture{.samples = std::vector<float>(std::llround(options_.seconds * sample_rate))};
  std::set<int64_t> tried;
  for (int track = 0; track < speakers;) {
    if (tried.size() == voices.speakers().size()) {
      fail("a mixture needs {}, but only {} can be used{}", counted(speakers, "speaker"), track,
           mixture.unusable.empty() ? "" : "; " + mixture.unusable.front().message());
    }
    const int64_t speaker = casting.below(std::ssize(voices.speakers()));
    if (!tried.insert(speaker).second) continue;
    Random random(key / "track" / track);
    Speech speech(voices, voices.speakers()[speaker], random, mixture.unusable);
    if (!speech.current()) continue;
    add_track(speech, speakers, random, mixture);
    ++track;
  }
  if (options_.adds_noise()) add_noise(mixture.samples, sample_rate, Random(key / "noise"));
  keep_within_full_scale(mixture.samples);
  std::stable_sort(mixture.turns.begin(), mixture.turns.end(),
                   [](const Turn& a, const Turn& b) { return a.start < b.start; });
  return mixture;
}

void Mixer::add_track(Speech& speech, int speakers, Random& random, Mixture& mixture) const {
  const int rate = speech.sample_rate();
  const bool fixed = options_.seconds > 0;
  const double speed = random.uniform(options_.speed_min, options_.speed_max);
  const auto gain = static_cast<float>(std::pow(10, random.uniform(options_.gain_min, options_.gain_max) / 20));
  const int64_t turns = options_.min_utts + random.below(options_.max_utts - options_.min_utts + 1);
  const double mean_pause = options_.pause * std::max(speakers - 1, 1);
  Random acoustics{RandomKey(random.bits())};  // apart, so that rooms leave the turns as they are
  const auto room = rooms_ && acoustics.uniform() < options_.rir_prob ? rooms_->draw(rate, acoustics) : nullptr;

  std::vector<float>& mix = mixture.samples;
  for (int64_t turn = 0, at = 0; fixed || turn < turns; ++turn, speech.advance()) {
    const double pause = -mean_pause * std::log(1 - random.uniform());
    // Every speaker gets a word in, however short the mixture.
    at += std::llround((fixed && turn == 0 ? std::fmod(pause, options_.seconds / 2) : pause) * rate);
    if (fixed && at >= std::ssize(mix)) break;

    const std::shared_ptr<const Clip> clip = speech.current();
    if (!clip) fail("the audio of {} has changed since it was read", speech.name());
    const MixturePiece piece = draw_piece(*clip, options_, random);
    const int64_t frame = clip->frame_samples;
    std::vector<float> audio = played_at(
        std::span(clip->samples).subspan(piece.audio_first * frame, (piece.audio_end - piece.audio_first) * frame),
        speed);
    if (room) room->reverberate(audio);
    fade_ends(audio, frame / 2);

    const int64_t end = at + std::ssize(audio);
    if (!fixed && static_cast<double>(end) > kMostMixtureSeconds * rate)
      fail("a mixture would be over the limit of {} s; set --seconds, or lower --max-utts", kMostMixtureSeconds);
    if (!fixed && end > std::ssize(mix)) mix.resize(end);
    const int64_t audible = std::min<int64_t>(end, std::ssize(mix)) - at;
    for (int64_t i = 0; i < audible; ++i) mix[at + i] += gain * audio[i];

    const auto seconds_at = [&](int64_t clip_frame) {
      const double offset = static_cast<double>((clip_frame - piece.audio_first) * frame) / speed;
      return std::floor((static_cast<double>(at) + std::min(offset, static_cast<double>(audible))) * 1000 / rate) /
             1000;
    };
    const Turn spoken{speech.name(), seconds_at(piece.speech_first), seconds_at(piece.speech_end)};
    if (spoken.end > spoken.start) mixture.turns.push_back(spoken);
    at = end;
  }
}

void Mixer::add_noise(std::span<float> samples, int sample_rate, Random random) const {
  if (random.uniform() >= options_.noise_prob) return;
  const double level = std::pow(10, -noise_snrs_[random.below(std::ssize(noise_snrs_))] / 20.0);
  if (noises_) {
    noises_->add_to(samples, sample_rate, level, random);
  } else {
    add_coloured_noise(samples, level, random);
  }
}

}  // namespace ds::data
