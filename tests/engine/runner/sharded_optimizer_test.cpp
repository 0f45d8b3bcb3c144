// Ranks that divide the optimiser, against one rank and against ranks that each hold all of it.
#include "engine/comm/ranks.h"
#include "engine/train/step/step.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/errors.h"

namespace ds::test::sharded_optimizer_test {
namespace {

constexpr RandomKey kKey(21);

void on_ranks(Device device, int count, const std::function<void(Communicator&)>& body) {
  RankOptions options{.timeout_seconds = 120};
  for (int rank = 0; rank < count; ++rank)
    options.devices.push_back(device.is_cuda() ? Device::cuda(rank % kernels::survey_gpus().count) : Device::cpu(rank));
  run_ranks(*join_cluster(), options, body);
}

// As a checkpoint would have them, in the order of declaration.
struct Saved {
  Floats weights, moments;
  std::vector<StepResult> steps;
};

Saved saved_by(TrainStep& step, const Model& model, Stream& stream) {
  Saved saved;
  const auto append = [](Floats& all, const StoredTensor& tensor) {
    const Floats values = tensor.fetch().floats();
    all.insert(all.end(), values.begin(), values.end());
  };
  step.shared_optimizer().save([&](const StoredMoments& moments) {
    for (const Parameter& parameter : model.parameters().all()) {
      append(saved.weights, parameter.stored(stream));
      for (size_t moment = 0; parameter.is_trained() && moment < moments.count; ++moment)
        append(saved.moments, moments.of(moment, parameter));
    }
  });
  return saved;
}

struct Training {
  Specimen specimen;
  OptimizerOptions optimizer;
  // The passes of each step.
  std::vector<std::vector<Lengths>> steps;
  Precision precision = Precision::fp32;
  double loss_scale = 64;
  std::function<bool(const Parameter&)> frozen;
  int64_t bucket_size = 1001;

  Saved on(Device device, int count, bool sharded) const {
    Saved first;
    on_ranks(device, count, [&](Communicator& ranks) {
      const auto model = specimen.make_model(ranks.stream(), frozen, precision);
      TrainStep step(ranks, *model, {.optimizer = optimizer, .bucket_size = bucket_size, .shard_optimizer = sharded});
      if (step.loss_scale()) step.loss_scale()->factor = loss_scale;
      std::vector<StepResult> results;
      for (const std::vector<Lengths>& passes : steps) {
        std::vector<SharedBatch> batches;
        batches.reserve(passes.size());
        for (const Lengths& pass : passes) batches.push_back(share_batch(ranks, made_up_batch(*model, pass)));
        results.push_back(step(batches, 0.01, kKey));
        EXPECT_TRUE(results.back().applied);
      }
      const Saved saved = saved_by(step, *model, ranks.stream());
      if (ranks.rank() == 0) first = {saved.weights, saved.moments, results};
    });
    return first;
  }
};

void expect_same_bits(const Saved& found, const Saved& expected) {
  ASSERT_EQ(found.steps.size(), expected.steps.size());
  EXPECT_EQ(found.steps.back().loss, expected.steps.back().loss);
  EXPECT_EQ(found.steps.back().loss_scale, expected.steps.back().loss_scale);
  EXPECT_TRUE(same_bits(found.weights, expected.weights));
  EXPECT_TRUE(same_bits(found.moments, expected.moments));
  EXPECT_GT(l2_norm(widen(found.moments)), 0);
}

// The first step has two passes, and the second leaves two ranks with no work.
TEST_P(OnEachDevice, DeepSpeech2P1EachShardedOptimizerOnFourRanksGivesTheOneRankModel) {
  using enum OptimizerKind;
  for (const OptimizerKind kind : {sgd, adam, adamw, adadelta}) {
    SCOPED_TRACE(static_cast<int>(kind));
    // A bias before BatchNorm has only rounding for a gradient, which a small epsilon would make into whole steps.
    const Training training{.specimen = first_specimen("deepspeech2"),
                            .optimizer = {.kind = kind, .epsilon = 1e-3, .weight_decay = 0.01, .max_norm = 0.5},
                            .steps = {{{17, 9, 12, 21}, {10, 14}}, {{19, 11}}}};
    const Saved four = training.on(device(), 4, true), one = training.on(device(), 1, false);
    for (size_t step = 0; step < one.steps.size(); ++step) {
      const double norm = one.steps[step].gradient_norm;
      EXPECT_GT(norm, training.optimizer.max_norm) << "or nothing is clipped";
      EXPECT_NEAR(four.steps[step].gradient_norm, norm, 1e-4 * norm);
    }
    EXPECT_TRUE(close_in_norm(widen(four.weights), widen(one.weights), 1e-5));
    EXPECT_TRUE(close_in_norm(widen(four.moments), widen(one.moments), 1e-4));
  }
}

// A sum of two has no order, and without clipping the norm plays no part. The second step reads what the first
// gathered.
Training exact_on_two_ranks(const Specimen& specimen, Precision precision) {
  return {.specimen = specimen,
          .optimizer = {.kind = OptimizerKind::adamw, .weight_decay = 0.01, .max_norm = 0},
          .steps = {{{17, 9}}, {{16}}},
          .precision = precision,
          .bucket_size = 9001};
}

TEST_P(OnEachDevice, ShardingChangesNoBitOfAnyNetworkIn16Bits) {
  int count = 0;
  for_each_aligned_specimen([&](const Specimen& specimen) {
    const bool takes_fp16 = device().is_cuda() && (++count % 2 == 0 || !has_precision(stream(), Precision::bf16));
    const Training training = exact_on_two_ranks(specimen, takes_fp16 ? Precision::fp16 : Precision::bf16);
    expect_same_bits(training.on(device(), 2, true), training.on(device(), 2, false));
  });
}

// Its linear layers have widths that tensor cores take.
Specimen aligned_diarizer() {
  Specimen found;
  for_each_aligned_specimen([&](const Specimen& specimen) {
    if (specimen.architecture == "eend" && specimen.first) found = specimen;
  });
  return found;
}

Precision sixteen_bits_on(Device device) { return device.is_cuda() ? Precision::fp16 : Precision::bf16; }

TEST_P(OnEachDevice, AShardedNetworkKeepsFrozenWeightsAndLowersItsFp16LossScaleAsAnother) {
  Training training = exact_on_two_ranks(aligned_diarizer(), sixteen_bits_on(device()));
  training.loss_scale = LossScale::kLargest;
  training.frozen = [](const Parameter& parameter) { return parameter.name().find("linear1") != std::string::npos; };
  const Saved sharded = training.on(device(), 2, true);
  expect_same_bits(sharded, training.on(device(), 2, false));
  EXPECT_LT(sharded.moments.size(), 2 * sharded.weights.size());
  EXPECT_LT(sharded.steps[0].loss_scale, LossScale::kLargest);
}

TEST_P(OnEachDevice, EachOfFourRanksHoldsAQuarterOfANetworksOptimizerIn16Bits) {
  const Specimen specimen = aligned_diarizer();
  on_ranks(device(), 4, [&](Communicator& ranks) {
    Stream& own = ranks.stream();
    const auto model = specimen.make_model(own, nullptr, sixteen_bits_on(device()));
    ParameterStore& parameters = model->parameters();
    parameters.enable_gradients(own);
    const auto in_use = [&] { return static_cast<double>(own.memory_use().in_use); };
    const auto whole = static_cast<double>(parameters.weights().bytes());
    const double without_masters = in_use() - whole;
    TrainStep step(ranks, *model, {.optimizer = {.kind = OptimizerKind::adam}, .shard_optimizer = true});

    // A CPU's passes read all masters. A GPU's read only those of the biases, the norms and a few odd shapes.
    const double held = in_use() - without_masters, share = held / (3 * whole);
    EXPECT_NEAR(share, device().is_cuda() ? 0.27 : 0.5, 0.02);
    EXPECT_NEAR(static_cast<double>(step.shared_optimizer().bytes()), held, 0.02 * held);
    for (const Tensor& moment : step.optimizer().moments())
      EXPECT_EQ(moment.bytes(), parameters.gradients().bytes() / 4);

    const size_t peak = own.memory_use().peak_in_use;
    saved_by(step, *model, own);
    EXPECT_EQ(own.memory_use().peak_in_use, peak) << "saving takes no memory on the device";
  });
}

TEST_P(OnEachDevice, AShardedNetworkTakesNewWeightsAndMomentsFromTheFirstRank) {
  const Specimen specimen = aligned_diarizer();
  const auto drawn = [](size_t buffer, const Parameter& parameter) {
    return HostTensor(parameter.shape(), random_array(kKey / buffer / parameter.name(), parameter.shape()).values);
  };
  const auto load_and_save = [&](int count) {
    Saved first;
    on_ranks(device(), count, [&](Communicator& ranks) {
      const auto model = specimen.make_model(ranks.stream(), nullptr, sixteen_bits_on(device()));
      TrainStep step(ranks, *model,
                     {.optimizer = {.kind = OptimizerKind::adam}, .bucket_size = 9001, .shard_optimizer = true});
      step.shared_optimizer().with_whole_model([&] {
        model->parameters().overwrite(ranks.stream(),
                                      [&](const Parameter& p) { return StoredTensor::of(drawn(2, p)); });
      });
      const StoredMoments moments{2, [&](size_t i, const Parameter& p) { return StoredTensor::of(drawn(i, p)); }};
      step.shared_optimizer().load(ranks.rank() == 0 ? moments : StoredMoments());
      const Saved saved = saved_by(step, *model, ranks.stream());
      if (ranks.rank() == 0) first = saved;
    });
    return first;
  };
  const Saved three = load_and_save(3), one = load_and_save(1);
  EXPECT_TRUE(same_bits(three.weights, one.weights));
  EXPECT_TRUE(same_bits(three.moments, one.moments));
  EXPECT_GT(l2_norm(widen(three.moments)), 0);
}

TEST_P(OnEachGpu, ANetworkWhoseMastersAreShardedRefusesToBeSavedByOneRank) {
  const Specimen specimen = aligned_diarizer();
  on_ranks(device(), 2, [&](Communicator& ranks) {
    const auto model = specimen.make_model(ranks.stream(), nullptr, Precision::fp16);
    const TrainStep step(ranks, *model, {.shard_optimizer = true});
    const auto save = [&] {
      for (const Parameter& parameter : model->parameters().all()) parameter.stored(ranks.stream());
    };
    EXPECT_THAT(error_of(save), Mentions("divided among the ranks"));
  });
}

}  // namespace
}  // namespace ds::test::sharded_optimizer_test
