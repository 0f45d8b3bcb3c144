#include "data/simulation/simulate_options.h"

#include <algorithm>
#include <charconv>

#include "common/strings.h"
#include "data/diarization/turns.h"

namespace ds::data {
namespace {

// 0 unless it is a possible number of speakers.
int speaker_count_in(std::string_view text) {
  const std::string_view digits = trim(text);
  int count = 0;
  const char* end = digits.data() + digits.size();
  const bool whole = std::from_chars(digits.data(), end, count).ptr == end;
  return whole && count > 0 && count <= kMostMaskSpeakers ? count : 0;
}

constexpr double kLowestSnr = -20, kHighestSnr = 100;

}  // namespace

void SimulateOptions::describe(OptionList& list, const std::string& prefix) {
  const auto add = [&](const char* name, auto& field, const char* help) -> Option& {
    return list.add(prefix + name, field, help);
  };
  add("speakers", speakers, "Speakers in a mixture: a number, or a range or list to draw from, as in 1-3 or 1,2,2");
  add("count", count, prefix.empty() ? "Mixtures to write" : "Mixtures in an epoch").within(1, 9'999'999);
  add("pause", pause, "Mean seconds of silence before each turn; times the number of other speakers, if several")
      .within(0, 600)
      .only_with("a --" + prefix + "turn-taking below 1", [this] { return turn_taking < 1; });
  add("turn-taking", turn_taking, "Share of mixtures whose speakers answer each other, with little silence between")
      .within(0, 1);
  add("max-overlap", max_overlap, "Most seconds by which such an answer comes early")
      .within(0, 600)
      .only_with("a positive --" + prefix + "turn-taking", [this] { return turn_taking > 0; });
  add("max-turn", max_turn, "An utterance with more seconds of speech gives a random piece; 0 keeps all whole")
      .within(0, 3600);
  add("min-turn", min_turn, "Fewest seconds drawn for such a piece")
      .within(0.1, 3600)
      .only_with("a positive --" + prefix + "max-turn", [this] { return max_turn > 0; });
  add("speed-min", speed_min, "Slowest speed drawn for a speaker; it moves the pitch too").within(0.7, 1.4);
  add("speed-max", speed_max, "Fastest speed").within(0.7, 1.4);
  add("gain-min", gain_min, "Lowest gain in dB drawn for a speaker").within(-60, 60);
  add("gain-max", gain_max, "Highest gain in dB").within(-60, 60);

  add("noise-dir", noise_dir, "Folder of noise recordings, of which a mixture gets one");
  add("synthetic-noise", synthetic_noise, "Add generated noise of a random colour")
      .only_with("no --" + prefix + "noise-dir", [this] { return noise_dir.empty(); });
  const std::string with_noise = fmt::format("--{0}noise-dir or --{0}synthetic-noise", prefix);
  add("noise-prob", noise_prob, "Share of mixtures that get noise").within(0, 1).only_with(with_noise, [this] {
    return adds_noise();
  });
  add("noise-snrs", noise_snrs, "Signal-to-noise ratios in dB to draw from, with commas").only_with(with_noise, [this] {
    return adds_noise();
  });
  add("rir-dir", rir_dir, "Folder of room impulse responses, of which each speaker gets one");
  add("rir-prob", rir_prob, "Share of speakers who get one").within(0, 1).only_with("--" + prefix + "rir-dir", [this] {
    return !rir_dir.empty();
  });
  add("cache-mib", cache_mib, "Memory for decoded utterances; it changes only the speed").within(0, 1 << 20);
}

void SimulateOptions::describe_length(OptionList& list) {
  list.add("seconds", seconds, "The length of every mixture; with 0 it ends after the last turn")
      .within(0, kMostMixtureSeconds);
  for (Option* option : {&list.add("min-utts", min_utts, "Fewest turns of each speaker"),
                         &list.add("max-utts", max_utts, "Most turns of each speaker")}) {
    option->within(1, 10000).only_with("--seconds 0", [this] { return seconds == 0; });
  }
}

void SimulateOptions::validate(const std::string& prefix) const {
  const auto require_ordered = [&](const char* low_name, double low, const char* high_name, double high) {
    if (low > high) fail<UsageError>("--{0}{1} {2} is above --{0}{3} {4}", prefix, low_name, low, high_name, high);
  };
  if (speaker_counts().empty()) {
    fail<UsageError>("--{}speakers needs numbers from 1 to {}, as in 2, 1-3 or 1,2,2; not \"{}\"", prefix,
                     kMostMaskSpeakers, speakers);
  }
  if (snrs().empty()) {
    fail<UsageError>("--{}noise-snrs needs numbers from {} to {}, as in 7.5,10; not \"{}\"", prefix, kLowestSnr,
                     kHighestSnr, noise_snrs);
  }
  if (seconds > 0 && seconds < 1) fail<UsageError>("a mixture must last at least 1 s, not {} s", seconds);
  if (max_turn > 0) require_ordered("min-turn", min_turn, "max-turn", max_turn);
  require_ordered("speed-min", speed_min, "speed-max", speed_max);
  require_ordered("gain-min", gain_min, "gain-max", gain_max);
  require_ordered("min-utts", min_utts, "max-utts", max_utts);
}

std::vector<int> SimulateOptions::speaker_counts() const {
  std::vector<int> counts;
  for (const std::string_view item : split(speakers, ',')) {
    const size_t dash = item.find('-');
    const int low = speaker_count_in(item.substr(0, dash));
    const int high = dash == std::string_view::npos ? low : speaker_count_in(item.substr(dash + 1));
    if (low == 0 || high < low) return {};
    for (int n = low; n <= high; ++n) counts.push_back(n);
  }
  return counts;
}

std::vector<double> SimulateOptions::snrs() const {
  std::vector<double> ratios;
  for (const std::string_view item : split(noise_snrs, ',')) {
    const std::string_view digits = trim(item);
    const char* end = digits.data() + digits.size();
    double ratio = 0;
    const auto result = std::from_chars(digits.data(), end, ratio);
    const bool in_range = ratio >= kLowestSnr && ratio <= kHighestSnr;
    if (result.ec != std::errc() || result.ptr != end || !in_range) return {};
    ratios.push_back(ratio);
  }
  return ratios;
}

int SimulateOptions::most_speakers() const {
  int most = 0;
  for (const int n : speaker_counts()) most = std::max(most, n);
  return most;
}

}  // namespace ds::data
