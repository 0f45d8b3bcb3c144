// What a training step of a full-size model asks of a GPU's memory. These are counts, and say nothing of time.
#include <gtest/gtest.h>

#include <fmt/format.h>

#include "engine/ops/linear.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/optimizer/optimizer.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::dry_run_test {
namespace {

using Ledger = std::map<std::string, sim::Traffic>;

// With exact allocations, which bound what a kernel can touch.
std::unique_ptr<Stream> open_gpu(int index) {
  return kernels::open_stream(Device::cuda(index), {.reuse_memory = false});
}

TEST(DryRun, CountsTheBytesOfKernelsAndProductsThatWeKnow) {
  constexpr int64_t kRows = 70'001, kInputs = 1024, kOutputs = 4096, kCount = kRows * kInputs;
  sim::DryRun dry;
  const auto stream = open_gpu(0);
  Context ctx(*stream, Mode::inference, {}, Precision::bf16);
  const Tensor x = ctx.empty({kRows, kInputs}, DType::bf16), weight = ctx.empty({kOutputs, kInputs}, DType::bf16);
  const auto wide = [&] { return ctx.empty({kRows, kInputs}); };
  ctx.launch(kernels::Accumulate{.x = x, .y = wide()});
  ctx.launch(kernels::AdamUpdate{{}, wide(), wide(), wide(), wide(), x});
  linear(ctx, Var(x), Var(weight), {}, {.activation = Activation::gelu, .storage = Storage::narrow});
  stream->wait();
  Ledger counted = dry.take();
  EXPECT_EQ(counted["accumulate<8>"].bytes, kCount * (2 + 4 + 4));
  EXPECT_EQ(counted["adam"].bytes, kCount * (4 + 3 * 8 + 2));
  EXPECT_EQ(counted["cublasGemmEx"].bytes, 2 * (kCount + kOutputs * kInputs + kRows * kOutputs));
  EXPECT_EQ(counted["apply_epilogue<8>"].bytes, kRows * kOutputs * (2 + 2));
}

struct CountedStep {
  Ledger ledger;
  sim::Counters calls;
  size_t peak_bytes;

  int64_t bytes() const {
    int64_t sum = 0;
    for (const auto& [name, traffic] : ledger) sum += traffic.bytes;
    return sum;
  }
  int64_t count_of(const std::string& name) const { return ledger.contains(name) ? ledger.at(name).calls : 0; }
  int64_t rounding_copies() const { return count_of("cuda::narrow_both") + count_of("convert"); }

  std::string table() const {
    std::string text;
    for (const auto& [name, traffic] : ledger)
      text += fmt::format("{:8.2f} GB {:5} x {}\n", static_cast<double>(traffic.bytes) / 1e9, traffic.calls, name);
    return text;
  }
};

// Equal weights are quick to make.
void load_constants(Stream& stream, Model& model, Precision precision) {
  int64_t largest = 0;
  for (const Parameter& p : model.parameters().all()) largest = std::max(largest, element_count(p.shape()));
  const auto values = std::make_shared<const Floats>(largest, 0.01F);
  model.parameters().keep_masters(stream);
  model.parameters().load(
      stream,
      [&](const Parameter& p) {
        const auto bytes = std::as_bytes(std::span(*values).first(element_count(p.shape())));
        return StoredTensor::of(HostTensor(p.shape(), DType::f32, bytes, values));
      },
      precision);
}

// A first step on one short utterance fills the caches of frozen weights.
CountedStep count_step(int gpu, const Specimen& specimen, const Lengths& lengths, int32_t short_length,
                       Precision precision = Precision::bf16) {
  sim::DryRun dry;
  const auto stream = open_gpu(gpu);
  const auto model = specimen.declare_model();
  load_constants(*stream, *model, precision);
  SoloCommunicator alone(*stream);
  WholeBatchStep step(alone, *model, {.optimizer = {.kind = OptimizerKind::adamw, .max_norm = 1}});
  const auto run = [&](const Lengths& of) {
    data::Batch batch{.frames = of};
    for (const int32_t length : of) {
      batch.indices.push_back(std::ssize(batch.indices));
      batch.features.resize(batch.features.size() + int64_t{length} * model->features().width());
      const int32_t like_four_a_second = model->job() == Job::recognition ? std::min(length, 480) : length;
      batch.add_target(made_up_target(*model, like_four_a_second, RandomKey(1)));
    }
    step(batch, 1e-5, RandomKey(2));
    stream->wait();
    return dry.take();
  };
  run({short_length});
  const sim::Counters before = sim::counters();
  Ledger ledger = run(lengths);
  return {std::move(ledger), sim::counters() - before, stream->memory_use().peak_in_use};
}

void expect_as_planned_and_as_recorded(const std::string& name, const CountedStep& step, double planned_gb) {
  SCOPED_TRACE(step.table());
  const double gb = static_cast<double>(step.bytes()) / 1e9;
  EXPECT_LE(gb, 1.25 * planned_gb);
  EXPECT_EQ(step.rounding_copies(), 0);
  EXPECT_EQ(step.count_of("adam"), 1);
  const std::string row = fmt::format("| {} | {:.0f} | {:.0f} | {} | {} | {} | {} | {:.1f} |", name, gb, planned_gb,
                                      step.calls.launches, step.calls.library_calls, step.count_of("upload"),
                                      step.count_of("download"), static_cast<double>(step.peak_bytes) / 0x1p30);
  EXPECT_TRUE(read_file(fixture("step_counts.txt")).find(row) != std::string::npos) << "step_counts.txt lacks " << row;
}

TEST(DryRun, Wav2Vec2BaseMovesThePlannedBytes) {
  const Specimen base{"wav2vec2",
                      "",
                      {{"features", "waveform"},
                       {"sample-rate", "16000"},
                       {"freeze-feature-encoder", "true"},
                       {"layerdrop", "0"},
                       {"hidden-dropout", "0.1"},
                       {"attention-dropout", "0.1"},
                       {"activation-dropout", "0.1"}}};
  expect_as_planned_and_as_recorded("wav2vec2-base", count_step(1, base, Lengths(32, 15 * 16'000), 40'000), 57);
}

TEST(DryRun, FastConformerMovesThePlannedBytes) {
  const Specimen large{"conformer",
                       "",
                       {{"features", "nemo-mel"},
                        {"sample-rate", "16000"},
                        {"mel-bands", "80"},
                        {"hidden-size", "1024"},
                        {"num-hidden-layers", "24"},
                        {"num-attention-heads", "8"},
                        {"intermediate-size", "4096"},
                        {"conv-kernel-size", "9"},
                        {"subsampling-factor", "8"}}};
  expect_as_planned_and_as_recorded("FastConformer 0.6 B", count_step(2, large, Lengths(32, 1500), 16), 103);
}

TEST(DryRun, MoreLayersUploadNoMoreTables) {
  for_each_aligned_specimen([](Specimen specimen) {
    if (!specimen.settings.contains("num-hidden-layers")) return;
    specimen.settings["layerdrop"] = "0";  // it gives each layer a layout of its own
    const int64_t of_one_layer = count_step(3, specimen, {24, 17}, 32).count_of("upload");
    specimen.settings["num-hidden-layers"] = "3";
    EXPECT_EQ(count_step(3, specimen, {24, 17}, 32).count_of("upload"), of_one_layer);
  });
}

TEST(DryRun, NoNetworkOfAlignedWidthsRoundsAnActivationOrAWeightIntoACopy) {
  for_each_aligned_specimen([](const Specimen& specimen) {
    const CountedStep step = count_step(3, specimen, {40, 33}, 32);
    // A decoder's loop gathers its steps' gradients in any precision, and rounds them on the way.
    const int64_t gathers =
        count_step(3, specimen, {40, 33}, 32, Precision::fp32).count_of("copy") - step.count_of("copy");
    EXPECT_EQ(step.rounding_copies(), specimen.architecture == "hybrid" ? gathers : 0) << step.table();
  });
}

}  // namespace
}  // namespace ds::test::dry_run_test
