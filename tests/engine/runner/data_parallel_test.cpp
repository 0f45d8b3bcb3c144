// N ranks against one, from audio files to updated weights. M- and F-numbers are the failures of docs/contributing.md.
#include <atomic>
#include <cmath>
#include <numeric>

#include "data/augmentation/augmenter.h"
#include "engine/comm/ranks.h"
#include "engine/infer/evaluate.h"
#include "engine/runner/deal.h"
#include "engine/runner/gather.h"
#include "engine/runner/shared_loader.h"
#include "engine/train/step/step.h"
#include "tests/support/audio.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::data_parallel_test {
namespace {

constexpr RandomKey kKey(77);
constexpr double kTolerance = 1e-4;
constexpr int kHop = 80;
constexpr int kRate = 8000;

using Devices = std::vector<Device>;

using MakeModel = std::function<std::unique_ptr<Model>(Stream&)>;

MakeModel maker(const Specimen& specimen) {
  return [specimen](Stream& stream) { return specimen.make_model(stream); };
}

MakeModel tiny_deepspeech2() { return maker(first_specimen("deepspeech2")); }

// What one rank holds after its last step.
struct RankState {
  std::vector<StepResult> results;
  Floats gradients, statistics, weights, moments;
  std::vector<int64_t> used;
  size_t empty_shares = 0;
};

// Clips of noise with so many feature frames, and a label for every eight.
class Clips {
 public:
  explicit Clips(const Lengths& frames) {
    std::string rows = "audio,text\n";
    for (size_t i = 0; i < frames.size(); ++i) {
      const std::string name = fmt::format("{}.wav", i);
      folder_.write(name, wav_bytes(hiss(int64_t{frames[i] - 1} * kHop + 1, i), {.sample_rate = kRate}));
      rows += name + ',';
      for (size_t label = 0; label < static_cast<size_t>(frames[i]) / 8; ++label)
        rows += static_cast<char>('A' + (i + 3 * label) % 26);
      rows += '\n';
    }
    corpus = data::Corpus::read({folder_.write("clips.csv", rows)}, kRate, 1, nullptr);
  }

  std::vector<int64_t> all() const {
    std::vector<int64_t> indices(corpus.size());
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
  }

  // Runs `body` on each rank with a fresh copy of one model.
  static void on_ranks(const Devices& devices, const MakeModel& make_model,
                       const std::function<void(Communicator&, Model&)>& body) {
    run_ranks(*join_cluster(), {.devices = devices},
              [&](Communicator& ranks) { body(ranks, *make_model(ranks.stream())); });
  }

  // With dropout and augmentation. Each step takes `passes` entries of the plan; `spoil` may alter a rank's share.
  std::vector<RankState> train(const Devices& devices, const MakeModel& make_model, const data::Plan& plan,
                               size_t passes = 1,
                               const std::function<void(size_t step, int rank, data::Batch&)>& spoil = nullptr) const {
    std::vector<RankState> states(devices.size());
    on_ranks(devices, make_model, [&](Communicator& ranks, Model& model) {
      const data::Augmenter augmenter(
          {.augment = true, .spec_augment = true, .freq_mask_width = 3, .time_mask_width = 4}, model.features(),
          nullptr);
      const auto load = [&](std::span<const int64_t> indices) { return load_with_targets(model, augmenter, indices); };
      SharedLoader loader(ranks, corpus, load, plan, {.num_workers = 1});
      TrainStep step(ranks, model, {.bucket_size = 200, .recompute = recompute});
      RankState& state = states[ranks.rank()];
      while (state.results.size() < plan.size() / passes) {
        std::vector<SharedBatch> batches;
        while (batches.size() < passes) {
          data::Batch& mine = batches.emplace_back(*loader.next()).mine;
          if (spoil) spoil(state.results.size(), ranks.rank(), mine);
          state.used.insert(state.used.end(), mine.indices.begin(), mine.indices.end());
          state.empty_shares += mine.indices.empty() ? 1 : 0;
        }
        state.results.push_back(step(batches, 1e-3, kKey));
      }
      state.gradients = model.parameters().gradients().to_host(ranks.stream());
      state.statistics = model.parameters().statistics().to_host(ranks.stream());
      state.weights = model.parameters().weights().to_host(ranks.stream());
      state.moments = step.optimizer().moments()[0].to_host(ranks.stream());
    });
    return states;
  }

  data::Corpus corpus;
  bool recompute = false;

 private:
  data::Batch load_with_targets(const Model& model, const data::Augmenter& augmenter,
                                std::span<const int64_t> indices) const {
    data::BatchSource source{.corpus = corpus, .features = model.features(), .augmenter = &augmenter, .key = kKey};
    if (model.job() == Job::recognition) {
      source.labels = &model.labels();
      source.fits = [&](int frames, std::span<const int> target) { return model.network().why_unfit(frames, target); };
      return source(indices);
    }
    data::Batch batch = source(indices);
    for (size_t i = 0; i < batch.indices.size(); ++i)
      batch.add_target(made_up_target(model, batch.frames[i], kKey / batch.indices[i]));
    return batch;
  }

  TempDir folder_;
};

// On GPUs the list starts cuda:3,cuda:1. Where there are too few, ranks share them.
Devices devices_like(Device device, int count) {
  const int available = device.is_cuda() ? std::min(kernels::survey_gpus().count, 4) : count;
  Devices devices;
  for (int rank = 0; rank < count; ++rank) {
    const int index = (rank < 4 ? std::array{3, 1, 0, 2}[rank] : rank) % available;
    devices.push_back(device.is_cuda() ? Device::cuda(index) : Device::cpu(rank));
  }
  return devices;
}

void expect_same_model(const std::vector<RankState>& ranks, const RankState& one) {
  const RankState& first = ranks.front();
  ASSERT_EQ(first.results.size(), one.results.size());
  for (size_t step = 0; step < one.results.size(); ++step) {
    EXPECT_TRUE(first.results[step].applied);
    EXPECT_NEAR(first.results[step].loss, one.results[step].loss, kTolerance * one.results[step].loss);
  }
  EXPECT_TRUE(close_in_norm(widen(first.gradients), widen(one.gradients), kTolerance));
  EXPECT_TRUE(close_in_norm(widen(first.statistics), widen(one.statistics), kTolerance));
  EXPECT_TRUE(close_in_norm(widen(first.weights), widen(one.weights), kTolerance));

  std::vector<int64_t> used;
  for (const RankState& rank : ranks) {
    EXPECT_EQ(rank.results.back().loss, first.results.back().loss);
    EXPECT_TRUE(same_bits(rank.gradients, first.gradients));
    EXPECT_TRUE(same_bits(rank.statistics, first.statistics));
    EXPECT_TRUE(same_bits(rank.weights, first.weights));
    used.insert(used.end(), rank.used.begin(), rank.used.end());
  }
  EXPECT_THAT(used, ::testing::UnorderedElementsAreArray(one.used));
}

GatheredOutput infer(Communicator& ranks, const Model& model, const SharedBatch& batch) {
  Context ctx(ranks.stream(), Mode::inference);
  return gather_output(ranks, model.network(), batch, frame_scores(model.forward(ctx, batch.mine, nullptr)));
}

size_t empty_shares(const std::vector<RankState>& ranks) {
  return std::accumulate(ranks.begin(), ranks.end(), size_t{0},
                         [](size_t sum, const RankState& r) { return sum + r.empty_shares; });
}

// ThreadSanitizer's run looks for races, which a few trials on each number of ranks show as well as many.
#ifdef __SANITIZE_THREAD__
constexpr int kTrialsOnCpu = 3;
#else
constexpr int kTrialsOnCpu = 24;
#endif

TEST_P(OnEachDevice, P1EveryNetworkOnAnyBatchAndAnyRanksGivesTheOneRankStep) {
  int trial = 0;
  for_each_specimen([&](const Specimen& specimen) {
    for (int left = device().is_cuda() ? 3 : kTrialsOnCpu; left > 0; --left, ++trial) {
      Random random(kKey / trial);
      Lengths frames(1 + random.below(12));
      for (int32_t& length : frames) length = 8 + static_cast<int32_t>(random.below(50));
      const int count = 1 + trial % 8;
      SCOPED_TRACE(fmt::format("{} ranks, lengths {}", count, to_string({frames.begin(), frames.end()})));
      const Clips clips(frames);
      expect_same_model(clips.train(devices_like(device(), count), maker(specimen), {clips.all()}),
                        clips.train({device()}, maker(specimen), {clips.all()})[0]);
    }
  });
}

// By auto each rank chooses from its own share, so one step may use both.
TEST_P(OnEachGpu, P1RecurrentNetworksGiveTheOneRankStepByAnyRnnMethods) {
  using kernels::RnnMethod;
  const Clips clips({17, 9, 12});
  for (const Specimen& specimen : recurrent_specimens()) {
    SCOPED_TRACE(specimen.architecture);
    const auto train = [&](const std::vector<RnnMethod>& methods) {
      std::atomic<size_t> made = 0;
      const MakeModel make_model = [&](Stream& stream) {
        stream.use_rnn_method(methods[made++]);
        return specimen.make_model(stream);
      };
      return clips.train(devices_like(device(), static_cast<int>(methods.size())), make_model, {clips.all()});
    };
    const RankState one = train({RnnMethod::steps})[0];
    expect_same_model(train({RnnMethod::cudnn, RnnMethod::cudnn}), one);
    expect_same_model(train({RnnMethod::cudnn, RnnMethod::steps}), one);
  }
}

// One rank is empty, and the buckets are small enough to leave between the layers.
TEST_P(OnEachDevice, P5EveryNetworkGivesTheSameBitsWhenItRecomputes) {
  Clips clips({33, 25});
  for_each_specimen([&](const Specimen& specimen) {
    const auto train = [&](bool recompute) {
      clips.recompute = recompute;
      return clips.train(devices_like(device(), 3), maker(specimen), {clips.all()})[0];
    };
    const RankState kept = train(false), recomputed = train(true);
    EXPECT_EQ(recomputed.results[0].loss, kept.results[0].loss);
    EXPECT_TRUE(same_bits(recomputed.gradients, kept.gradients));
    EXPECT_TRUE(same_bits(recomputed.statistics, kept.statistics));
  });
}

// Every rank's gather, on each number of ranks, is the one of a single rank, which is returned.
GatheredOutput expect_same_gather(Device device, const MakeModel& make_model, const Clips& clips,
                                  const Lengths& counts) {
  const auto gather_on = [&](int count) {
    std::vector<GatheredOutput> outputs(count);
    Clips::on_ranks(devices_like(device, count), make_model, [&](Communicator& ranks, Model& model) {
      SharedLoader loader(ranks, clips.corpus, data::BatchSource{clips.corpus, model.features()}, {clips.all()}, {});
      outputs[ranks.rank()] = infer(ranks, model, *loader.next());
    });
    return outputs;
  };
  GatheredOutput alone = gather_on(1)[0];
  for (const int count : counts) {
    for (const GatheredOutput& output : gather_on(count)) {
      EXPECT_EQ(output.shape, alone.shape);
      EXPECT_EQ(output.lengths, alone.lengths);
      EXPECT_TRUE(same_result(device, output.frames, alone.frames));
    }
  }
  return alone;
}

TEST_P(OnEachDevice, P2EveryNetworksGatherIsTheSameOnAnyRanks) {
  const Clips clips({25, 61, 4});
  for_each_specimen([&](const Specimen& specimen) {
    const int32_t longest = specimen.make_model(stream())->network().output_frames(61);
    EXPECT_EQ(expect_same_gather(device(), maker(specimen), clips, {4}).shape[1], longest);
  });
}

// There the outputs had 250, 167, 125 and 100 frames on 2 to 5 devices.
TEST_P(OnEachDevice, M5NetworkOutputsOfEendKeepTheFramesOfTheirLabelsOnAnyRanks) {
  const MakeModel eend = maker(first_specimen("eend"));
  for (const Lengths& frames : {Lengths{500, 500, 500}, Lengths{500, 137, 42, 251}}) {
    const Clips clips(frames);
    EXPECT_EQ(expect_same_gather(device(), eend, clips, {2, 3, 4, 5}).lengths, frames);
    const RankState one = clips.train({device()}, eend, {clips.all()})[0];
    for (const int count : {2, 3, 4, 5})
      expect_same_model(clips.train(devices_like(device(), count), eend, {clips.all()}), one);
  }
}

TEST_P(OnEachDevice, DeepSpeech2M1P2TheGatherHasTheGlobalBatchsTimeDimension) {
  // Halved in order, the second ten would have reached 110 output frames and the first 226.
  Lengths frames(20, 31);
  frames[3] = 451;
  frames[14] = 220;
  const GatheredOutput output = expect_same_gather(device(), tiny_deepspeech2(), Clips(frames), {2, 4});
  EXPECT_EQ(output.shape, Shape({20, 226, 29}));
  EXPECT_EQ(output.lengths[3], 226);
  EXPECT_EQ(output.lengths[14], 110);
}

TEST_P(OnEachDevice, M3P3EveryNetworkTakesAnyListOfDevicesAndNamesAForeignTensor) {
  const Devices devices = device().is_cuda() ? devices_like(device(), 2) : Devices{Device::cpu(3), Device::cpu(1)};
  const Device other = devices[0] == devices[1] ? Device::cpu(1) : devices[1];
  const Clips clips({40, 25, 33});
  for_each_specimen([&](const Specimen& specimen) {
    expect_same_model(clips.train(devices, maker(specimen), {clips.all()}),
                      clips.train({device()}, maker(specimen), {clips.all()})[0]);
    const auto home = kernels::open_stream(devices[0], {}), abroad = kernels::open_stream(other, {});
    const auto model = specimen.make_model(*home);
    Context ctx(*abroad, Mode::inference);
    EXPECT_THAT(error_of([&] { model->forward(ctx, made_up_batch(*model, {30}), nullptr); }),
                Mentions(devices[0].name(), other.name()));
  });
}

TEST_P(OnEachDevice, M4F13EveryNetworksShortLastBatchLeavesRanksEmptyAndDropsNothing) {
  struct Case {
    int utterances, batch_size;
    size_t empty_shares;
  };
  for (const Case c : {Case{10, 8, 2}, Case{10, 6, 0}, Case{9, 8, 3}}) {
    Lengths frames(c.utterances);
    for (int i = 0; i < c.utterances; ++i) frames[i] = 24 + 3 * i;
    const Clips clips(frames);
    const data::Plan plan = data::plan_epoch({clips.corpus.durations()}, {.batch_size = c.batch_size}, kKey, 0);
    for_each_specimen([&](const Specimen& specimen) {
      if (device().is_cuda() && !specimen.first) return;
      const std::vector<RankState> four = clips.train(devices_like(device(), 4), maker(specimen), plan);
      const RankState one = clips.train({device()}, maker(specimen), plan)[0];
      expect_same_model(four, one);
      EXPECT_THAT(one.used, ::testing::UnorderedElementsAreArray(clips.all()));
      EXPECT_EQ(empty_shares(four), c.empty_shares);
    });
  }
}

TEST_P(OnEachDevice, F14InEveryNetworkAccumulationChangesOnlyWhatBatchNormSees) {
  const Clips clips({9, 60, 14, 33, 21, 48, 12, 27, 55, 18, 40, 10});
  const data::Plan halves = deal_utterances(clips.corpus, clips.all(), 2);
  for_each_specimen([&](const Specimen& specimen) {
    if (device().is_cuda() && !specimen.first) return;
    const RankState accumulated = clips.train({device()}, maker(specimen), halves, 2)[0];
    expect_same_model(clips.train(devices_like(device(), 2), maker(specimen), halves, 2), accumulated);
    if (accumulated.statistics.empty())
      expect_same_model(clips.train(devices_like(device(), 3), maker(specimen), {clips.all()}), accumulated);
  });
}

TEST_P(OnEachDevice, DeepSpeech2F12OneRanksNanIsSkippedByAllAndLeavesNoTrace) {
  const Clips clips({30, 20, 25, 16, 41, 18});
  const auto architecture = tiny_deepspeech2();
  const Devices devices = devices_like(device(), 3);
  const std::vector<int64_t> first = {0, 1, 2}, second = {3, 4, 5};
  const auto spoilt =
      clips.train(devices, architecture, {first, clips.all(), second}, 1, [](size_t step, int rank, data::Batch& mine) {
        if (step == 1 && rank == 2) mine.features[5] = NAN;
      });
  const RankState clean = clips.train(devices, architecture, {first, second})[0];
  for (const RankState& rank : spoilt) {
    EXPECT_FALSE(rank.results[1].applied);
    EXPECT_TRUE(same_bits(rank.weights, clean.weights));
    EXPECT_TRUE(same_bits(rank.statistics, clean.statistics));
    EXPECT_TRUE(same_bits(rank.moments, clean.moments));
  }
}

TEST_P(OnEachDevice, DeepSpeech2F20ValidationScoresEachClipOnceAndAgreesOnALostOne) {
  const Clips clips({30, 20, 25, 16, 41, 18, 35, 22});
  std::filesystem::remove(clips.corpus[4].audio);
  std::optional<ErrorCounts> alone;
  for (const int count : {1, 2, 4}) {
    std::vector<Evaluation> results(count);
    Clips::on_ranks(devices_like(device(), count), tiny_deepspeech2(), [&](Communicator& ranks, Model& model) {
      std::vector<std::string> lost;
      results[ranks.rank()] =
          evaluate(ranks, model, clips.corpus, {.batches = {.batch_size = 5}}, [&](const data::Batch& batch) {
            for (const data::Skipped& row : batch.failed) lost.push_back(row.message());
          });
      EXPECT_THAT(lost, ::testing::ElementsAre(Mentions("line 6", "4.wav")));
    });
    if (!alone) alone = results[0].errors;
    for (const Evaluation& result : results) {
      EXPECT_EQ(result.utterances.size(), 7);
      EXPECT_TRUE(result.errors == *alone);
    }
  }
}

TEST(Runner, P2AnOutputOfTheWrongLengthIsCaughtAtTheGather) {
  const Clips clips({30, 20});
  const auto gather_wrongly = [&](Communicator& ranks, Model& model) {
    SharedBatch batch = share_batch(ranks, data::load_batch({clips.corpus, model.features()}, clips.all()));
    batch.whole.frames[1] = 40;
    infer(ranks, model, batch);
  };
  EXPECT_THAT(error_of([&] { Clips::on_ranks(devices_like(Device::cpu(), 2), tiny_deepspeech2(), gather_wrongly); }),
              Mentions("gather", "rank 1", "[10]", "[20]"));
}

TEST(Runner, HandsDifferByNoMoreThanOneItem) {
  for (int trial = 0; trial < 200; ++trial) {
    Random random(kKey / trial);
    std::vector<int64_t> costs(1 + random.below(40)), loads(1 + random.below(9));
    for (int64_t& cost : costs) cost = 1 + random.below(1000);
    const std::vector<int> owners = deal(costs, static_cast<int>(loads.size()));
    for (size_t i = 0; i < costs.size(); ++i) loads.at(owners[i]) += costs[i];
    const auto [least, most] = std::minmax_element(loads.begin(), loads.end());
    EXPECT_LE(*most - *least, *std::max_element(costs.begin(), costs.end()));
    EXPECT_EQ(std::count(loads.begin(), loads.end(), 0), std::max<int64_t>(std::ssize(loads) - std::ssize(costs), 0));
  }
}

TEST(Runner, BucketsAreFinalWhenTheTapeSaysSoAndBeforeBackwardEnds) {
  const Clips clips({30, 20});
  Clips::on_ranks({Device::cpu()}, tiny_deepspeech2(), [&](Communicator& ranks, Model& model) {
    model.parameters().enable_gradients(ranks.stream());
    const data::Batch batch = data::load_batch({clips.corpus, model.features(), &model.labels()}, clips.all());
    const Targets targets{make_layout(batch.target_lengths), batch.targets};
    Context ctx(ranks.stream(), Mode::training, {kKey, kKey});
    ctx.join_ranks([&](const Tensor& sums) { ranks.all_reduce(sums); });
    std::map<int64_t, Floats> snapshots;
    ctx.backward(model.forward(ctx, batch, &targets).losses, {1.0}, [&](int64_t from) {
      snapshots.emplace(from, model.parameters().gradients().to_host(ranks.stream()));
    });
    EXPECT_GE(snapshots.size(), 9) << "one for each layer";
    for (const auto& [from, values] : snapshots) {
      EXPECT_TRUE(same_bits(std::span(values).subspan(from), std::span(snapshots.at(0)).subspan(from))) << from;
    }
  });
}

}  // namespace
}  // namespace ds::test::data_parallel_test
