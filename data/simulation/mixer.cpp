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

// One speaker's part in a mixture, at a speed, gain and room of their own.
class Mixer::Track {
 public:
  Track(const Mixer& mixer, const Speech& speech, const Random& random)
      : options_(mixer.options_),
        speech_(speech),
        random_(random),
        speed_(random_.uniform(options_.speed_min, options_.speed_max)),
        gain_(static_cast<float>(std::pow(10, random_.uniform(options_.gain_min, options_.gain_max) / 20))),
        turns_left_(options_.min_utts + random_.below(options_.max_utts - options_.min_utts + 1)) {
    Random acoustics{RandomKey(random_.bits())};  // apart, so that rooms leave the turns as they are
    if (mixer.rooms_ && acoustics.uniform() < options_.rir_prob) room_ = mixer.rooms_->draw(sample_rate(), acoustics);
  }

  int sample_rate() const { return speech_.sample_rate(); }
  // The sample after their latest audio.
  int64_t end() const { return end_; }
  bool has_spoken() const { return end_ > 0; }
  bool has_more() const { return options_.seconds > 0 || turns_left_ > 0; }
  double draw_pause(double mean) { return -mean * std::log(1 - random_.uniform()); }

  // From sample `at`. A mixture of fixed length cuts it short, and another grows.
  void add_turn(int64_t at, Mixture& mixture) {
    const std::shared_ptr<const Clip> clip = speech_.current();
    if (!clip) fail("the audio of {} has changed since it was read", speech_.name());
    const MixturePiece piece = draw_piece(*clip, options_, random_);
    const int64_t frame = clip->frame_samples;
    std::vector<float> audio = played_at(
        std::span(clip->samples).subspan(piece.audio_first * frame, (piece.audio_end - piece.audio_first) * frame),
        speed_);
    if (room_) room_->reverberate(audio);
    fade_ends(audio, frame / 2);

    const int rate = sample_rate();
    const bool fixed = options_.seconds > 0;
    std::vector<float>& mix = mixture.samples;
    end_ = at + std::ssize(audio);
    if (!fixed && static_cast<double>(end_) > kMostMixtureSeconds * rate)
      fail("a mixture would be over the limit of {} s; set --seconds, or lower --max-utts", kMostMixtureSeconds);
    if (!fixed && end_ > std::ssize(mix)) mix.resize(end_);
    const int64_t audible = std::min<int64_t>(end_, std::ssize(mix)) - at;
    for (int64_t i = 0; i < audible; ++i) mix[at + i] += gain_ * audio[i];

    const auto seconds_at = [&](int64_t clip_frame) {
      const double offset = static_cast<double>((clip_frame - piece.audio_first) * frame) / speed_;
      return std::floor((static_cast<double>(at) + std::min(offset, static_cast<double>(audible))) * 1000 / rate) /
             1000;
    };
    const Turn spoken{speech_.name(), seconds_at(piece.speech_first), seconds_at(piece.speech_end)};
    if (spoken.end > spoken.start) mixture.turns.push_back(spoken);
    speech_.advance();
    --turns_left_;
  }

 private:
  const SimulateOptions& options_;
  Speech speech_;
  Random random_;  // the next three are drawn from it in this order
  double speed_;
  float gain_;
  int64_t turns_left_;
  std::unique_ptr<Room> room_;
  int64_t end_ = 0;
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
  Random manner(key / "turn taking");
  const bool takes_turns = manner.uniform() < options_.turn_taking;
  std::vector<Track> tracks;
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
    tracks.emplace_back(*this, speech, random);
    if (!takes_turns) talk_regardless(tracks.back(), speakers, mixture);
    ++track;
  }
  if (takes_turns) take_turns(tracks, manner, mixture);
  if (options_.adds_noise()) add_noise(mixture.samples, sample_rate, Random(key / "noise"));
  keep_within_full_scale(mixture.samples);
  std::stable_sort(mixture.turns.begin(), mixture.turns.end(),
                   [](const Turn& a, const Turn& b) { return a.start < b.start; });
  return mixture;
}

// Overlap arises by chance.
void Mixer::talk_regardless(Track& track, int speakers, Mixture& mixture) const {
  const bool fixed = options_.seconds > 0;
  const double mean_pause = options_.pause * std::max(speakers - 1, 1);
  while (track.has_more()) {
    const double pause = track.draw_pause(mean_pause);
    // Every speaker gets a word in, however short the mixture.
    const double wait = fixed && !track.has_spoken() ? std::fmod(pause, options_.seconds / 2) : pause;
    const int64_t at = track.end() + std::llround(wait * track.sample_rate());
    if (fixed && at >= std::ssize(mixture.samples)) break;
    track.add_turn(at, mixture);
  }
}

// All speak once in order, and after that anyone but the last speaker may answer.
void Mixer::take_turns(std::span<Track> tracks, Random random, Mixture& mixture) const {
  constexpr double kMeanGap = 0.25;  // in seconds
  const bool fixed = options_.seconds > 0;
  const double most_early = random.uniform(0, options_.max_overlap);  // some conversations are politer than others
  int64_t last_start = 0, all_quiet = 0;
  for (Track* track = tracks.data(); track != nullptr;) {
    const double delay = track->draw_pause(kMeanGap) - random.uniform(0, most_early);
    int64_t at = std::max<int64_t>({all_quiet + std::llround(delay * track->sample_rate()), last_start, track->end()});
    if (fixed && !track->has_spoken()) at %= std::ssize(mixture.samples) * 3 / 4;
    if (fixed && at >= std::ssize(mixture.samples)) break;
    track->add_turn(at, mixture);
    last_start = at;
    all_quiet = std::max(all_quiet, track->end());

    std::vector<Track*> others;
    for (Track& other : tracks) {
      if (&other != track && other.has_more()) others.push_back(&other);
    }
    if (!tracks.back().has_spoken()) {
      ++track;
    } else if (!others.empty()) {
      track = others[random.below(std::ssize(others))];
    } else if (!track->has_more()) {
      track = nullptr;
    }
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
