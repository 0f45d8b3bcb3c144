#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "common/outputs.h"
#include "common/resident_memory.h"
#include "common/stopwatch.h"
#include "engine/runner/agreement.h"
#include "engine/runner/gpu_speed.h"
#include "engine/runner/message.h"
#include "engine/train/step/step.h"
#include "kernels/base/cpu/instruction_set.h"
#include "kernels/base/kernel.h"
#include "models/open/open_model.h"
#include "tools/bench/indexing.h"
#include "tools/bench/passes.h"
#include "tools/bench/peak.h"
#include "tools/bench/streaming.h"
#include "tools/bench/workload.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/program.h"
#include "tools/cli/shared_work.h"

namespace ds::cli {
namespace {

enum class Work { train, infer, index, stream, peak, features, transcribe };

struct Options {
  size_t workload = 0;
  Work job = Work::train;
  std::vector<int> lengths = {600, 529, 457, 386, 314, 243, 171, 100};
  int steps = 3, warmup = 1;
  double dropout = 0;
  bool recompute = false;
  int64_t seed = 0, rows = 300000;
  std::string manifest, model_path;
  AdapterOptions adapters;
  bool log_mel = false, avx512 = true, vnni = true, one_at_a_time = false;
  StreamingOptions streaming;
  ComputeOptions compute{.devices = "cpu"};

  void describe(OptionList& list) {
    list.add_choice("model", workload, workload_names(),
                    "DeepSpeech2 with 5 bi-GRU of 800, 5 bi-LSTM of 800 or 3 bi-GRU of 256; a Transformer with 4 + 4 "
                    "layers of 512; EEND with 4 layers of 256; wav2vec 2.0 base, with its feature encoder frozen; a "
                    "Conformer with 12 layers of 256; FastConformer 0.6 B; or two sizes of Whisper");
    list.add_choice("mode", job, {"train", "infer", "index", "stream", "peak", "features", "transcribe"},
                    "A whole training step; the forward pass and greedy decoding; reading and planning a manifest; "
                    "chunks of live audio; the device's best rate of multiply-adds; audio files to features; or those "
                    "to timed words");
    list.add("rows", rows, "Of the manifest").within(1, 1e9).only_with("--mode index", [this] {
      return job == Work::index;
    });
    list.add("lengths", lengths,
             "The batch's utterances, in 10 ms frames; eend's are of 100 ms, and its default is 8 of 500")
        .within(4, 360000);
    list.add("steps", steps, "Timed steps").at_least(1);
    list.add("warmup", warmup, "Untimed steps that come first").at_least(0);
    list.add("dropout", dropout, "Dropout rate; the default is 0.1 for all but DeepSpeech2 and Whisper")
        .within(0, 0.99)
        .only_with("--mode train", [this] { return job == Work::train; });
    list.add("recompute", recompute, "Run each encoder layer again in the backward pass, to save memory")
        .only_with("--mode train", [this] { return job == Work::train; });
    list.add("seed", seed, "Decides the weights and the batch").at_least(0);
    list.add("manifest", manifest, "The audio files; a step is one pass over them");
    list.add("model-path", model_path, "The model that transcribes or streams");
    list.add("lora-rank", adapters.rank, "Train only adapters of this rank").within(0, 1024);
    list.add("log-mel", log_mel, "80 log-mel bands in place of DeepSpeech2's spectrogram");
    list.add("avx512", avx512, "Use AVX-512 if the processor has it; without, it runs the code for AVX2");
    list.add("vnni", vnni, "Use the vector instructions for products of bytes, if the processor has them");
    list.add("one-at-a-time", one_at_a_time, "A step takes the utterances in turn, and not as a batch")
        .only_with("--mode infer", [this] { return job == Work::infer; });
    const auto only_in = [&](std::initializer_list<const char*> names, const char* modes, const std::set<Work>& jobs) {
      for (const char* name : names)
        list.at(name).only_with(fmt::format("--mode {}", modes), [this, jobs] { return jobs.contains(job); });
    };
    only_in({"model", "lengths", "seed"}, "train or infer", {Work::train, Work::infer});
    only_in({"steps", "warmup"}, "train, infer, features or transcribe",
            {Work::train, Work::infer, Work::features, Work::transcribe});
    only_in({"manifest"}, "features or transcribe", {Work::features, Work::transcribe});
    only_in({"log-mel"}, "features", {Work::features});
    only_in({"model-path"}, "transcribe or stream", {Work::transcribe, Work::stream});
    only_in({"lora-rank"}, "train", {Work::train});
    streaming.describe(list, [this] { return job == Work::stream; });
    compute.describe(list);
    only_in({"devices", "precision"}, "train, infer, stream, peak or transcribe",
            {Work::train, Work::infer, Work::stream, Work::peak, Work::transcribe});
    list.at("threads").only_with("a mode other than features", [this] { return job != Work::features; });
  }
};

struct Timing {
  std::vector<double> seconds;
  double operations = 0;  // of a step, on all ranks
};

Timing time_steps(const Options& options, Communicator& ranks, const std::function<void(int)>& step) {
  Timing timing;
  double operations = 0;
  for (int i = 0; i < options.warmup + options.steps; ++i) {
    // A profile can then leave out the start: on a GPU this is an NVTX range too.
    const kernels::KernelSpan span(ranks.stream(), i < options.warmup ? "warm-up step" : "timed step");
    const double operations_before = ranks.stream().operations();
    const Stopwatch clock;
    step(i);
    ranks.wait();
    if (i >= options.warmup) timing.seconds.push_back(clock.seconds());
    // The least, since fp16 runs a batch again when it overflows.
    const double of_step = ranks.stream().operations() - operations_before;
    operations = i == 0 ? of_step : std::min(operations, of_step);
  }
  for (const double of_rank : from_each_rank(ranks, operations)) timing.operations += of_rank;
  return timing;
}

void benchmark(Communicator& ranks, const Options& options, const Compute& compute) {
  const RandomKey seed(options.seed);
  Stream& stream = ranks.stream();
  const Workload workload = workloads().at(options.workload);
  const std::unique_ptr<Model> model =
      make_model(workload, options.dropout, options.job == Work::train ? options.adapters : AdapterOptions());
  if (options.job == Work::train) model->parameters().keep_masters(stream);
  model->parameters().initialise(stream, seed / "weights", compute.precision());
  SharedBatch batch = share_batch(ranks, synthetic_batch(workload, *model, options.lengths, seed / "batch"));

  if (options.job == Work::train) model->parameters().enable_gradients(stream);
  const kernels::KernelChoice choice =
      settle_and_log_kernels(ranks, *model, options.job == Work::train ? Mode::training : Mode::inference);

  Timing timing;
  std::vector<double> losses, gradient_norms;
  if (options.job == Work::train) {
    TrainStep train_step(ranks, *model, {.optimizer = workload.optimizer, .recompute = options.recompute});
    // As in the trainer, a batch travels to a GPU during the step before its own.
    const std::span<const float> features = batch.mine.features;
    const auto prefetch = [&] { batch.prefetched = stream.prefetch(features.data(), features.size_bytes()); };
    timing = time_steps(options, ranks, [&](int step) {
      const StepResult result = train_step({&batch, 1}, workload.lr, seed / step, prefetch);
      if (!result.applied) fail("step {} was not finite, so its time would leave out the update", step + 1);
      if (step < options.warmup) return;
      losses.push_back(result.loss);
      gradient_norms.push_back(result.gradient_norm);
    });
  } else {
    std::vector<SharedBatch> turns;
    for (const int length : options.one_at_a_time ? options.lengths : std::vector<int>())
      turns.push_back(share_batch(ranks, synthetic_batch(workload, *model, std::vector{length}, seed / "batch")));
    timing = time_steps(options, ranks, [&](int /*step*/) {
      for (const SharedBatch& turn : options.one_at_a_time ? std::span(turns) : std::span(&batch, 1))
        workload.exercise.infer(ranks, *model, turn);
    });
  }
  const double peak_rate = peak_rate_of_all(ranks, model->precision());
  if (ranks.rank() != 0) return;

  const Settings settings = settings_of(options);
  std::vector<double> sorted = timing.seconds;
  std::sort(sorted.begin(), sorted.end());
  nlohmann::ordered_json report = {{"model", settings.at("model")},
                                   {"mode", settings.at("mode")},
                                   {"device", stream.device().name()},
                                   {"hardware", stream.hardware()},
                                   {"precision", name_of(model->precision())},
                                   {"ranks", ranks.size()},
                                   {"unit", stream.unit_for(model->precision())},
                                   {"threads", compute.threads()},
                                   {"parameters", model->parameters().weight_count()},
                                   {"lengths", options.lengths},
                                   {"audio_s", batch.whole.audio_seconds},
                                   {"step_s", timing.seconds},
                                   {"step_s_min", sorted.front()},
                                   {"step_s_median", (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2},
                                   {"audio_s_per_s", batch.whole.audio_seconds / sorted.front()},
                                   {"useful_gflop", timing.operations / 1e9},
                                   {"peak_rss_mib", resident_memory().peak >> 20}};
  if (choice.on_gpu()) report["gpu_kernels"] = choice.gpu_kernels;
  if (!choice.rnn_method.empty()) report["rnn_method"] = choice.rnn_method;
  if (peak_rate > 0) report["share_of_peak"] = timing.operations / sorted.front() / peak_rate;
  if (options.job == Work::train) report.update({{"loss", losses}, {"grad_norm", gradient_norms}});
  if (stream.device().is_cuda()) report["peak_device_mib"] = stream.memory_use().peak_in_use >> 20;
  print_result(report.dump() + '\n');
}

std::string front_end_report(const Options& options) {
  data::FeatureOptions features;
  if (options.log_mel) features = {.front_end = &data::kLogMel, .window_size = 0.025};
  return time_front_end({options.manifest, options.warmup, options.steps}, features);
}

std::string report_of_one_device(Communicator& ranks, const Options& options, const Compute& compute) {
  Stream& stream = ranks.stream();
  if (options.job == Work::peak) return time_peak(stream, compute.precision(), compute.threads());
  if (options.model_path.empty()) fail<UsageError>("this --mode needs --model-path");
  const auto model =
      open_model(fetch_model(options.model_path), stream, {.warn = warn, .precision = compute.precision()});
  settle_and_log_kernels(ranks, *model, Mode::inference);
  if (options.job == Work::stream) return time_streaming(stream, *model, compute.threads(), options.streaming);
  return time_transcription({options.manifest, options.warmup, options.steps}, stream, *model, compute.threads());
}

void run(const CommandLine& command_line) {
  Options options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list,
                          "Times the trainer's own step, or inference, on a synthetic batch. Prints one JSON line."))
    return;
  list.apply_defaults(workloads().at(options.workload).defaults);
  if (options.lengths.empty()) fail<UsageError>("--lengths needs at least one utterance");
  list.warn_about_unused(warn);
  outputs::note_input(options.manifest);
  outputs::check_all();
  if (!options.avx512) kernels::cpu::avoid_avx512();
  if (!options.vnni) kernels::cpu::avoid_byte_products();
  if (options.job == Work::features) return print_result(front_end_report(options) + '\n');
  const Compute compute(options.compute, options.job == Work::train ? Mode::training : Mode::inference);
  if (options.job == Work::index) return print_result(time_indexing(options.rows, compute.threads()) + '\n');
  compute.run([&](Communicator& ranks) {
    require_agreement(ranks, shared_options(list, {}));
    if (options.job == Work::train || options.job == Work::infer) return benchmark(ranks, options, compute);
    if (ranks.size() > 1)
      fail<UsageError>("--mode {} runs on one device, not on {}", list.at("mode").text(), ranks.size());
    print_result(report_of_one_device(ranks, options, compute) + '\n');
  });
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-bench", argc, argv, ds::cli::run); }
