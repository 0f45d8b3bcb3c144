// The check of the fast kernels at start-up, on simulated hardware that is right and that is wrong.
#include "engine/runner/kernel_choice.h"

#include <gtest/gtest.h>

#include <set>

#include "engine/comm/ranks.h"
#include "engine/model/kernel_check.h"
#include "engine/model/op_comparison.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::kernel_choice_test {
namespace {

using kernels::RnnMethod;
using Names = std::set<std::string>;

constexpr RandomKey kKey(8);

class KernelChoices : public ::testing::Test {
 protected:
  ~KernelChoices() override { sim::settings() = usual_; }

 private:
  sim::Settings usual_ = sim::settings();
};

struct Settled {
  KernelChoice choice;
  std::vector<std::string> warnings;
};

Settled settle(Communicator& ranks, Model& model, Mode mode) {
  Settled settled;
  settled.choice =
      settle_kernels(ranks, model, mode, [&](const std::string& text) { settled.warnings.push_back(text); });
  return settled;
}

// A model on one device, ready to be trained.
struct LoneRank {
  LoneRank(const Specimen& specimen, Precision precision, const kernels::StreamOptions& options = {},
           Device device = Device::cuda(0))
      : stream(kernels::open_stream(device, options)), model(specimen.make_model(*stream, nullptr, precision)) {}

  Settled check(Mode mode = Mode::training) { return settle(alone, *model, mode); }
  Floats gradients_of_a_step(const Lengths& lengths = {24, 17}) {
    step(made_up_batch(*model, lengths), 0, kKey);
    return model->parameters().gradients().to_host(*stream);
  }

  std::unique_ptr<Stream> stream;
  std::unique_ptr<Model> model;
  SoloCommunicator alone{*stream};
  WholeBatchStep step{alone, *model, {}};
};

// Those that the simulator is asked to launch.
Names kernels_in(const std::function<void()>& work) {
  Names names;
  sim::settings().lets_run = [&](const std::string& kernel) {
    names.insert(kernel);
    return true;
  };
  work();
  sim::settings().lets_run = nullptr;
  return names;
}

// With widths at which every fast kernel applies.
std::vector<Specimen> fast_specimens() {
  std::vector<Specimen> all = recurrent_specimens();
  for_each_aligned_specimen([&](const Specimen& specimen) { all.push_back(specimen); });
  return all;
}

TEST_F(KernelChoices, RightHardwarePassesAndTheCheckLeavesNoTrace) {
  for (const Specimen& specimen : recurrent_specimens()) {
    SCOPED_TRACE(specimen.architecture);
    LoneRank rank(specimen, Precision::bf16);
    const ParameterStore& parameters = rank.model->parameters();
    const auto state = [&] {
      return std::tuple(rank.stream->memory_use().peak_in_use, parameters.weights().to_host(*rank.stream),
                        parameters.statistics().to_host(*rank.stream), parameters.gradients().to_host(*rank.stream));
    };
    const auto before = state();
    const Settled settled = rank.check();
    EXPECT_THAT(settled.warnings, ::testing::IsEmpty());
    EXPECT_EQ(settled.choice.gpu_kernels, "fast");
    EXPECT_TRUE(state() == before);
  }
}

TEST_F(KernelChoices, LargeEverySpecimenPassesInEveryPrecision) {
  const auto expect_passes = [](const Specimen& specimen) {
    for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16})
      EXPECT_THAT(LoneRank(specimen, precision).check().warnings, ::testing::IsEmpty()) << name_of(precision);
  };
  for_each_specimen(expect_passes);
  for (const Specimen& specimen : fast_specimens()) expect_passes(specimen);
}

TEST_F(KernelChoices, WeightsThatOverflowFp16RaiseNoAlarm) {
  LoneRank rank(recurrent_specimens().front(), Precision::fp16, {.rnn_method = RnnMethod::cudnn});
  ParameterStore& parameters = rank.model->parameters();
  parameters.weights().upload(*rank.stream, Floats(parameters.weights().size(), 1e5F));
  parameters.weights_changed(*rank.stream);
  const Settled settled = rank.check();
  EXPECT_THAT(settled.warnings, ::testing::IsEmpty());
  EXPECT_EQ(settled.choice.text(), "GPU kernels: fast, RNN method: cudnn");
}

Names kernels_of_fast_steps_alone(const Specimen& specimen) {
  const auto of_a_step = [&](bool fast) {
    LoneRank rank(specimen, Precision::bf16, {.fast_kernels = fast});
    return kernels_in([&] { rank.gradients_of_a_step({12}); });
  };
  Names fast = of_a_step(true);
  for (const std::string& kernel : of_a_step(false)) fast.erase(kernel);
  return fast;
}

struct WatchedComparison final : OpChecker {
  void check(const Context& ctx, std::string_view op, const std::function<Call(StandIns&)>& bind) override {
    launched.merge(kernels_in([&] { comparison.check(ctx, op, bind); }));
  }

  OpComparison comparison;
  Names launched;
};

// An op that gains a fast kernel and does not call offer_for_check() fails here.
TEST_F(KernelChoices, EveryKernelThatOnlyFastStepsLaunchIsCompared) {
  for (const Specimen& specimen : fast_specimens()) {
    LoneRank rank(specimen, Precision::bf16);
    WatchedComparison watched;
    Context ctx = rank.model->context(*rank.stream, Mode::training, {kKey});
    ctx.offer_ops_to(watched);
    const data::Batch batch = made_up_batch(*rank.model, {12});
    const Targets targets = targets_of(batch);
    rank.model->forward(ctx, batch, &targets);
    EXPECT_THAT(kernels_of_fast_steps_alone(specimen), ::testing::IsSubsetOf(watched.launched))
        << specimen.architecture;
  }
}

TEST_F(KernelChoices, LargeTheCheckNoticesAnyFastKernelThatDoesNothing) {
  Names tried;
  for (const Specimen& specimen : fast_specimens()) {
    for (const std::string& kernel : kernels_of_fast_steps_alone(specimen)) {
      if (!tried.insert(kernel).second) continue;
      LoneRank rank(specimen, Precision::bf16);
      sim::settings().lets_run = [&](const std::string& name) { return name != kernel; };
      EXPECT_THROW(check_kernels(*rank.stream, *rank.model, Mode::training), Error) << "with no " << kernel;
      sim::settings().lets_run = nullptr;
    }
  }
  EXPECT_THAT(tried, ::testing::Not(::testing::IsEmpty()));
}

TEST_F(KernelChoices, OneWrongGpuMakesAllRanksPlainWithOneWarning) {
  const std::vector<Device> devices = {Device::cuda(2), Device::cuda(1)};
  const auto train = [&](bool fast, std::vector<std::string>& warnings) {
    std::vector<Floats> weights(devices.size());
    run_ranks(*join_cluster(), {.devices = devices, .stream = {.fast_kernels = fast}}, [&](Communicator& ranks) {
      const auto model = first_specimen("eend").make_model(ranks.stream(), nullptr, Precision::bf16);
      WholeBatchStep step(ranks, *model, {});
      const Warn warn = [&](const std::string& text) { warnings.push_back(text); };
      EXPECT_TRUE(settle_kernels(ranks, *model, Mode::training, warn).is_plain());
      for (int i = 0; i < 2; ++i) step(made_up_batch(*model, {12, 9}), 0.1, kKey / i);
      weights[ranks.rank()] = model->parameters().weights().to_host(ranks.stream());
    });
    return weights;
  };
  std::vector<std::string> none;
  const std::vector<Floats> plain = train(false, none);
  EXPECT_THAT(none, ::testing::IsEmpty());

  sim::settings().defective_gpu = 1;
  for (const auto& [defect, sign] : {std::pair(sim::Defect::drops_bias, "differs from the plain kernel's"),
                                     std::pair(sim::Defect::refuses_bias, "cublasLtMatmul failed")}) {
    sim::settings().defect = defect;
    std::vector<std::string> warnings;
    EXPECT_TRUE(train(true, warnings) == plain);
    EXPECT_THAT(warnings, ::testing::ElementsAre(Mentions("cuda:1 (", "rank 1", "linear", sign)));
  }
}

TEST_F(KernelChoices, TheCheckNoticesFaultsThatOnlyALargeBatchOrALaterStepWouldShow) {
  const auto warnings = [](const Specimen& specimen, sim::Defect defect) {
    sim::settings().defect = defect;
    return LoneRank(specimen, Precision::bf16).check(Mode::inference).warnings;
  };
  EXPECT_THAT(warnings(recurrent_specimens().front(), sim::Defect::refuses_narrow_rnn),
              ::testing::ElementsAre(Mentions("rnn", "cudnnRNNForward")));
  EXPECT_THAT(warnings(first_specimen("transformer"), sim::Defect::stale_graphs),
              ::testing::ElementsAre(Mentions("CUDA graph")));
}

TEST_F(KernelChoices, OneWrongRowOrColumnAmongThousandsFailsAnOp) {
  const auto stream = kernels::open_stream(Device::cuda(0), {});
  for (const Shape& shape : {Shape{4000, 8}, Shape{8, 4000}}) {
    const auto spoil_the_last = [](Context& c, const Var& x) {
      const bool tall = x.rows() > x.cols();
      Floats values = x.value().to_host(c.stream());
      for (int64_t i = 0; i < 8 && c.stream().has_fast_kernels(); ++i) values.rbegin()[tall ? i : i * x.cols()] = 0;
      return Var(Tensor::from_host(c.stream(), x.shape(), values));
    };
    stream->use_fast_kernels();
    OpComparison comparison;
    Context ctx(*stream, Mode::inference, {}, Precision::bf16);
    ctx.offer_ops_to(comparison);
    EXPECT_THAT(error_of([&] { offer_for_check(ctx, "spoilt", spoil_the_last, Var(ctx.empty(shape))); }),
                Mentions(shape[0] > shape[1] ? "row 3999" : "column 3999"));
  }
}

TEST_F(KernelChoices, TheCheckSplitsADecodersKeysAndSaysWhatStaysSlow) {
  for_each_aligned_specimen([](Specimen specimen) {
    if (specimen.architecture != "transformer") return;
    LoneRank rank(specimen, Precision::bf16);
    const Names launched =
        kernels_in([&] { EXPECT_EQ(rank.check(Mode::inference).choice.text(), "GPU kernels: fast"); });
    EXPECT_THAT(launched, ::testing::Contains(Mentions("merge_shares_of_keys")));

    specimen.settings["dim-key"] = "32";
    sim::settings().graphs_fit = false;
    EXPECT_THAT(LoneRank(specimen, Precision::bf16).check(Mode::inference).choice.text(),
                Mentions("fast", "heads of 64 or 128", "not CUDA graphs"));
  });
}

TEST_F(KernelChoices, AnRnnMethodThatCannotApplyIsRefusedOrSaidToHaveNoEffect) {
  const auto warnings = [](const std::string& architecture, Device device, const kernels::StreamOptions& options) {
    return LoneRank(first_specimen(architecture), Precision::fp32, options, device).check(Mode::inference).warnings;
  };
  for (const bool fast : {true, false}) {
    const kernels::StreamOptions steps{.fast_kernels = fast, .rnn_method = RnnMethod::steps};
    EXPECT_THAT(error_of<UsageError>([&] { warnings("deepspeech2", Device::cuda(0), steps); }),
                Mentions("multiple of 4", "has 6"));
    EXPECT_THAT(warnings("eend", Device::cuda(0), steps),
                ::testing::ElementsAre(Mentions("--rnn-method has no effect", "no recurrent layer")));
  }
  EXPECT_THAT(warnings("deepspeech2", Device::cpu(), {.fast_kernels = false, .rnn_method = RnnMethod::cudnn}),
              ::testing::ElementsAre(Mentions("--gpu-kernels", "GPU"), Mentions("--rnn-method", "GPU")));
}

TEST_F(KernelChoices, RecurrentNetworksMakeNoRoundingCopyIn16BitsAndKeepTheirGradients) {
  for (const Specimen& specimen : recurrent_specimens()) {
    SCOPED_TRACE(specimen.architecture);
    const Doubles exact = widen(LoneRank(specimen, Precision::fp32, {}, Device::cpu()).gradients_of_a_step());
    for (const RnnMethod method : {RnnMethod::cudnn, RnnMethod::steps}) {
      SCOPED_TRACE(name_of(method));
      LoneRank rank(specimen, Precision::bf16, {.rnn_method = method});
      Floats gradients;
      const Names launched = kernels_in([&] { gradients = rank.gradients_of_a_step(); });
      EXPECT_THAT(launched, ::testing::Not(::testing::Contains(Mentions("narrow_both"))));
      EXPECT_EQ(std::ranges::count_if(launched, ::testing::Matches(Mentions("step_forward"))) > 0,
                method == RnnMethod::steps);
      EXPECT_TRUE(close_in_norm(widen(gradients), exact, 0.05));
    }
  }
}

// The stand-in aborts if it is given bf16 then.
TEST_F(KernelChoices, ACudnnWithoutBf16GetsF32) {
  sim::settings().latest_cudnn = 91201;
  LoneRank rank(recurrent_specimens().at(1), Precision::bf16, {.rnn_method = RnnMethod::cudnn});
  EXPECT_THAT(rank.check().warnings, ::testing::IsEmpty());
}

}  // namespace
}  // namespace ds::test::kernel_choice_test
