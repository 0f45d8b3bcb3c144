#include "tests/tools/support/tone_corpus.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "common/random.h"

namespace ds::test {

std::vector<float> tones_for(std::string_view text, int sample_rate) {
  std::vector<float> samples(sample_rate / 50);
  for (const char letter : text) {
    const double hertz = letter == ' ' ? 300 : 800 + 500 * (letter - 'a');
    for (int i = 0; i < sample_rate * 6 / 100; ++i) {
      samples.push_back(static_cast<float>(0.4 * std::sin(2 * std::numbers::pi * hertz * i / sample_rate)));
    }
    samples.resize(samples.size() + sample_rate / 25);
  }
  return samples;
}

std::string write_tone_clips(const TempDir& dir, const std::string& prefix, int count) {
  Random random(RandomKey(0) / prefix);
  std::string rows;
  for (int clip = 0; clip < count; ++clip) {
    std::string text;
    for (int64_t words = 1 + random.below(3); words > 0; --words) {
      for (int64_t letters = 1 + random.below(3); letters > 0; --letters)
        text += static_cast<char>('a' + random.below(5));
      if (words > 1) text += ' ';
    }
    const std::string name = fmt::format("{}{}.wav", prefix, clip);
    dir.write(name, wav_bytes(tones_for(text), {.sample_rate = kToneRate}));
    rows += fmt::format("{},{}\n", name, text);
  }
  return rows;
}

}  // namespace ds::test
