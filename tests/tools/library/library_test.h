#pragma once

#include <dsengine/dsengine.hpp>

#include "engine/model/model_file.h"
#include "tests/support/device/specimens.h"
#include "tests/support/errors.h"
#include "tests/tools/support/tone_corpus.h"

namespace ds::test {

// Phrases of tones with silence between them.
struct ToneTalk {
  struct Said {
    std::string text;
    double start, end;
  };
  std::vector<float> samples;
  std::vector<Said> phrases;

  ToneTalk(int count, double pause_seconds) {
    const std::vector<std::string> texts = {"abc de ab", "ed cb aca", "bad ace de", "cab bed ea"};
    const auto now = [this] { return static_cast<double>(samples.size()) / kToneRate; };
    for (int i = 0; i < count; ++i) {
      const double start = now();
      const std::vector<float> tones = tones_for(texts[i % texts.size()]);
      samples.insert(samples.end(), tones.begin(), tones.end());
      phrases.push_back({texts[i % texts.size()], start, now()});
      samples.resize(samples.size() + static_cast<size_t>(pause_seconds * kToneRate));
    }
  }
  std::string text() const {
    std::string all;
    for (const Said& phrase : phrases) all += (all.empty() ? "" : " ") + phrase.text;
    return all;
  }
};

// Every bit of it.
inline std::string all_of(const dsengine::Transcript& transcript) {
  std::string text = fmt::format("{} {}", transcript.text, transcript.hypotheses.at(0).score);
  for (const dsengine::Word& w : transcript.words)
    text += fmt::format(" {} {} {} {}", w.text, w.start, w.end, w.confidence);
  return text;
}

class LibraryTest : public ::testing::Test {
 protected:
  static dsengine::Audio audio_of(std::vector<float> samples) {
    return dsengine::Audio::from_samples(std::move(samples), kToneRate);
  }
  std::string wav_file(const std::string& name, const std::vector<float>& samples) const {
    return dir.write(name, wav_bytes(samples, {.sample_rate = kToneRate}));
  }
  // The path of an untrained model.
  std::string saved(const Specimen& specimen) const {
    const auto stream = kernels::open_stream(Device::cpu(), {});
    const std::filesystem::path path = dir / (specimen.architecture + ".safetensors");
    save_model(path, *specimen.make_model(*stream), *stream);
    return path;
  }

  TempDir dir;
  const std::string tone_model = fixture("models/format1.safetensors");
};

}  // namespace ds::test
