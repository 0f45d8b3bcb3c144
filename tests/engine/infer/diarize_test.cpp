#include "engine/infer/diarize.h"
#include "engine/infer/chunk_diarizer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "tests/support/errors.h"

namespace ds::test::diarize_test {
namespace {

using Masks = std::vector<int32_t>;

constexpr int32_t kVoices = 3, kChunk = 40;
constexpr RandomKey kKey(59);

enum class Fault { none, babble, merge, split };

struct Script {
  bool counts = false;
  int32_t delay = 0;
  std::map<int, Fault> faults;  // by chunk

  int calls = 0;
  int32_t longest_input = 0;
};

// Its features say which voices talk. It repeats that, in another order at each call, except where it is told to err.
class Oracle final : public DiarizationNetwork {
 public:
  explicit Oracle(Script& script) : script_(script) {}

  int32_t output_frames(int32_t input_frames) const override { return input_frames; }
  std::string why_unfit(int32_t /*frames*/, std::span<const int32_t> /*target*/) const override { return ""; }
  std::vector<LossTerm> loss_terms(const Targets& /*batch*/) const override { return {}; }
  int32_t most_speakers() const override { return kVoices; }
  int32_t label_delay() const override { return script_.delay; }
  bool counts_speakers() const override { return script_.counts; }

  NetworkOutput forward(Context& ctx, const Var& features, const Targets* /*targets*/) const override {
    const int64_t frames = features.rows();
    script_.longest_input = std::max(script_.longest_input, static_cast<int32_t>(frames));
    Random random(kKey / script_.calls);
    const std::vector<float> heard = mishear(features.value().to_host(ctx.stream()), script_.faults[script_.calls++]);

    const auto talks = [&](int voice) {
      for (int64_t t = 0; t < frames; ++t) {
        if (heard[t * kVoices + voice] > 0) return true;
      }
      return false;
    };
    std::array<int, kVoices> order{};
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    if (script_.counts) std::stable_partition(order.begin(), order.end(), talks);

    std::vector<float> logits(heard.size(), 9), existence(kVoices);
    for (int k = 0; k < kVoices; ++k) {
      existence[k] = talks(order[k]) ? 5 : -5;
      // An attractor that does not exist may say anything.
      if (script_.counts && existence[k] < 0) continue;
      for (int64_t t = script_.delay; t < frames; ++t) {
        const double sign = heard[(t - script_.delay) * kVoices + order[k]] > 0 ? 1 : -1;
        logits[t * kVoices + k] = static_cast<float>(sign * random.uniform(1, 6));
      }
    }
    return {.encoded = features,
            .speaker_logits = Var(Tensor::from_host(ctx.stream(), features.shape(), logits), features.layout()),
            .existence_logits = Var(Tensor::from_host(ctx.stream(), {1, kVoices}, existence))};
  }

 private:
  std::vector<float> mishear(std::vector<float> voices, Fault fault) const {
    Random random(kKey / "fault" / script_.calls);
    for (auto frame = voices.begin(); frame != voices.end(); frame += kVoices) {
      if (fault == Fault::babble) std::generate_n(frame, kVoices, [&] { return random.below(3) == 0 ? 1.0F : 0.0F; });
      if (fault == Fault::merge) frame[0] += std::exchange(frame[1], 0.0F);
      if (fault == Fault::split && random.below(3) == 0) std::swap(frame[0], frame[2]);
    }
    return voices;
  }

  Script& script_;
};

class OracleArchitecture final : public Architecture {
 public:
  explicit OracleArchitecture(Script& script) : script_(script) {}

  std::string name() const override { return "oracle"; }
  Job job() const override { return Job::diarization; }
  void describe(OptionList& /*list*/) override {}
  std::unique_ptr<Network> build(const Scope& /*scope*/, const NetworkEnds& /*ends*/) const override {
    return std::make_unique<Oracle>(script_);
  }

 private:
  Script& script_;
};

Masks diarized(Script& script, const Masks& truth, bool link = true) {
  OracleArchitecture architecture(script);
  const Model model(architecture, {.front_end = &data::kReadyFeatures, .feature_width = kVoices}, std::nullopt);
  std::vector<float> features;
  for (const int32_t mask : truth) {
    for (int voice = 0; voice < kVoices; ++voice) features.push_back(static_cast<float>(mask >> voice & 1));
  }
  std::span<const float> rest = features;
  const auto read = [&rest](int64_t count) {
    const auto next = rest.first(std::min<size_t>(count * kVoices, rest.size()));
    rest = rest.subspan(next.size());
    return std::vector(next.begin(), next.end());
  };
  Masks found;
  diarize_chunks(*kernels::open_stream(Device::cpu(), {}), model, {.read = read},
                 {.chunk_size = kChunk, .link_speakers = link, .trace_frames = 20}, [&](const Activity& chunk) {
                   for (const int32_t mask : talking(chunk, 0.5)) found.push_back(mask);
                 });
  return found;
}

// In each chunk the voices of one element of `casts` take turns, overlap and pause.
Masks conversation(const Masks& casts) {
  Masks truth;
  for (const int32_t cast : casts) {
    for (const int32_t mask : {1, 3, 2, 4, 0, 1, 2, 4}) truth.insert(truth.end(), kChunk / 8, mask & cast);
  }
  return truth;
}

// Under the one best naming of the speakers, and outside the chunks where the network was told to err.
int wrong_frames(const Masks& found, const Masks& truth, Script& script) {
  EXPECT_EQ(found.size(), truth.size());
  std::array<int, kVoices> label{0, 1, 2};
  int least = static_cast<int>(truth.size());
  do {
    int wrong = 0;
    for (int t = 0; t < std::ssize(truth); ++t) {
      int32_t renamed = 0;
      for (int voice = 0; voice < kVoices; ++voice) renamed |= (truth[t] >> voice & 1) << label[voice];
      wrong += script.faults[t / kChunk] == Fault::none && found.at(t) != renamed ? 1 : 0;
    }
    least = std::min(least, wrong);
  } while (std::next_permutation(label.begin(), label.end()));
  return least;
}

TEST(Diarize, F27KeepsLabelsThroughAbsenceAndSilenceInBoundedMemory) {
  Masks casts{0, 1, 3};
  casts.insert(casts.end(), 50, 2);
  casts.insert(casts.end(), 50, 0);
  casts.insert(casts.end(), {4, 1, 2, 7, 5, 6});
  Masks truth = conversation(casts);
  truth.insert(truth.end(), 7, 2);
  for (const bool counts : {false, true}) {
    Script linked{.counts = counts}, unlinked{.counts = counts};
    EXPECT_EQ(wrong_frames(diarized(linked, truth), truth, linked), 0);
    EXPECT_EQ(linked.longest_input, kChunk + kVoices * 20);
    EXPECT_GT(wrong_frames(diarized(unlinked, truth, false), truth, unlinked), kChunk);
    EXPECT_EQ(unlinked.longest_input, kChunk);
  }
}

TEST(Diarize, F27RecoversFromBadChunks) {
  const Masks truth = conversation(Masks(60, 3));
  for (const bool counts : {false, true}) {
    for (const Fault fault : {Fault::babble, Fault::merge, Fault::split}) {
      Script script{.counts = counts};
      for (const int chunk : {0, 5, 11, 20, 21, 22, 30, 37, 38, 50}) script.faults[chunk] = fault;
      EXPECT_EQ(wrong_frames(diarized(script, truth), truth, script), 0)
          << "for fault " << static_cast<int>(fault) << (counts ? ", counting" : "");
    }
  }
}

TEST(Diarize, GivesANewcomerANewLabelWhileTwoOthersAreConfused) {
  const Masks truth = conversation({3, 3, 3, 3, 4, 7, 7});
  Script script{.counts = true, .faults = {{4, Fault::merge}}};
  const Masks found = diarized(script, truth);
  script.faults.clear();
  EXPECT_EQ(wrong_frames(found, truth, script), 0);
}

TEST(Diarize, UndoesTheLabelDelayAcrossChunks) {
  Masks truth = conversation({7, 7, 7});
  truth.insert(truth.end(), 2, 1);
  Script script{.delay = 3};
  const Masks found = diarized(script, truth);
  std::fill(truth.end() - 3, truth.end(), 0);
  EXPECT_EQ(wrong_frames(found, truth, script), 0);
}

TEST(Diarize, FindsNothingInNoFrames) {
  Script script;
  EXPECT_EQ(diarized(script, {}), Masks());
}

TEST(Diarize, TakesTheMedianOfEachSpeakerWithSilenceBeyondTheEnds) {
  Random random(kKey);
  for (const int width : {1, 3, 11, 45}) {
    Masks masks(20), expected(20);
    for (int32_t& mask : masks) mask = static_cast<int32_t>(random.below(4) | random.below(2) << 30);
    for (int t = 0; t < 20; ++t) {
      for (const int32_t bit : {1, 2, 1 << 30}) {
        Masks window;
        for (int u = t - width / 2; u <= t + width / 2; ++u) window.push_back(u >= 0 && u < 20 ? masks[u] & bit : 0);
        std::sort(window.begin(), window.end());
        expected[t] |= window[width / 2];
      }
    }
    EXPECT_EQ(median_filter(masks, width), expected) << "for a width of " << width;
  }
}

}  // namespace
}  // namespace ds::test::diarize_test
