// What decoding asks of the CUDA runtime. Only the simulator can count it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "common/profile.h"
#include "data/text/unicode.h"
#include "engine/core/repeated_step.h"
#include "engine/infer/live.h"
#include "engine/infer/recognize.h"
#include "engine/infer/transcribe.h"
#include "engine/model/attention_network.h"
#include "engine/ops/linear.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/files.h"

namespace ds::test::decoding_test {
namespace {

sim::Counters cost_of(const std::function<void()>& work) {
  const sim::Counters before = sim::counters();
  work();
  return sim::counters() - before;
}

// One row of scores is more than any of these calls may download.
TEST(DecodingTraffic, GreedyDecodingDownloadsAFewNumbersForEachFrameAndStep) {
  constexpr int32_t kCharacters = 1000, kSteps = 4, kRate = 8000;
  constexpr int64_t kNumber = 4;
  std::string characters;
  for (char32_t i = 0; i < kCharacters; ++i) characters += data::to_utf8(U'\u4E00' + i);
  int streamed = 0, timed_by_alignment = 0;
  for_each_specimen([&](Specimen specimen) {
    const auto stream = kernels::open_stream(Device::cuda(0), {});
    specimen.alphabet += characters;
    if (specimen.architecture == "deepspeech2") specimen.settings["normalize"] = "none";
    const auto model = specimen.make_model(*stream);
    if (model->job() != Job::recognition) return;
    DecodeOptions greedy;
    greedy.greedy_steps = kSteps;
    const bool has_decoder = dynamic_cast<const AttentionNetwork*>(&model->network()) != nullptr;
    const Floats samples = random_array(RandomKey(2), {model->features().options().sample_rate / 2}).values;
    const int32_t input_frames = model->features().frames(std::ssize(samples));
    const int64_t frames = model->network().output_frames(input_frames);
    // A class and its score, in each frame and step. The losses and the hits are a handful more.
    // Whisper takes the loudness of each input frame instead.
    const bool has_window = model->window_seconds() > 0;
    // A transducer's step takes five numbers of each of four frames, or eight of one.
    const int64_t of_step = specimen.architecture == "transducer" ? 20 : 2;
    const int64_t allowed =
        kNumber * (std::max<int64_t>(2 * frames, has_window ? input_frames : 0) + of_step * kSteps + 8);
    ASSERT_LT(2 * allowed, kNumber * kCharacters);

    const data::Batch batch = made_up_batch(*model, {input_frames});
    const Targets targets = make_targets(std::vector<Labels>{made_up_target(*model, input_frames, RandomKey(1))});
    EXPECT_LE(cost_of([&] { recognize(*stream, *model, batch, greedy, &targets); }).bytes_downloaded, allowed)
        << "in validation";

    // Words get their times and confidences, which takes a decoder's tokens two more numbers for each frame.
    const data::AudioSource audio =
        data::AudioSource::of_samples("noise", samples, model->features().options().sample_rate);
    const Transcriber transcriber{*stream, *model, greedy, cut_rules(*model, {})};
    const int64_t transcribing = cost_of([&] {
                                   EXPECT_FALSE(transcriber.transcribe({&audio, 1})[0].failure);
                                 }).bytes_downloaded;
    EXPECT_GT(transcribing, 0);
    // Whisper's come from the weights that its two heads give each frame, for each token.
    const int64_t for_times = has_window ? kNumber * 2 * (kSteps + 2) * frames : has_decoder ? allowed : 0;
    EXPECT_LE(transcribing, allowed + for_times) << "in transcribing";
    timed_by_alignment += transcribing > allowed ? 1 : 0;

    if (!why_cannot_stream(*model).empty()) return;
    LiveRecognizer live(*stream, *model, greedy, kRate);
    const auto listen = [&] {
      live.feed(std::span(samples).first(samples.size() / 2));
      live.partial();
      live.feed(std::span(samples).subspan(samples.size() / 2));
      live.finish();
    };
    EXPECT_LE(cost_of(listen).bytes_downloaded, allowed) << "in a stream";
    ++streamed;
  });
  EXPECT_GT(streamed, 0);
  EXPECT_GT(timed_by_alignment, 0);
}

// A Transformer whose heads suit the fast kernels, at the start of a search of two utterances.
class Searching {
 public:
  explicit Searching(Precision precision, const kernels::StreamOptions& options = {})
      : stream_(kernels::open_stream(Device::cuda(1), options)),
        model_(specimen().make_model(*stream_, nullptr, precision)),
        ctx_(model_->context(*stream_, Mode::inference)),
        output_(model_->forward(ctx_, made_up_batch(*model_, {30, 22}), nullptr)),
        decoder_(dynamic_cast<const AttentionNetwork&>(model_->network()).start_decoding(ctx_, output_.encoded)) {}

  // Rows split, swap places and die.
  Floats step() {
    const std::vector<std::vector<Extension>> script = {{{0, 1}, {1, 1}},
                                                        {{0, 3}, {0, 4}, {1, 5}, {1, 6}},
                                                        {{1, 7}, {0, 8}, {3, 9}, {3, 3}},
                                                        {{1, 4}, {3, 5}, {2, 6}},
                                                        {{2, 7}, {1, 8}},
                                                        {{1, 9}}};
    return decoder_->step(script.at(steps_++)).value().to_host(*stream_);
  }

  Floats all_steps() {
    Floats all;
    while (steps_ < 6) std::ranges::copy(step(), std::back_inserter(all));
    return all;
  }

  sim::Counters cost_of_greedy_search(int32_t steps) {
    DecodeOptions options;
    options.greedy_steps = steps;
    SearchInput input = search_input(ctx_, output_);
    const auto search = as_recognizer(model_->network()).search(options);
    return cost_of([&] { search->run(ctx_, input, {.count_words = word_counter(model_->labels())}); });
  }

 private:
  static Specimen specimen() {
    Specimen wider = first_specimen("transformer");
    for (const char* name : {"dim-key", "dim-value", "dim-model", "dim-inner"}) wider.settings[name] = "16";
    wider.settings["num-heads"] = "2";
    return wider;
  }

  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Model> model_;
  Context ctx_;
  NetworkOutput output_;
  std::unique_ptr<StepDecoder> decoder_;
  size_t steps_ = 0;
};

TEST(DecodingTraffic, ASteadyStepIsOneGraphLaunchAndTwoSmallUploads) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    Searching search(precision);
    EXPECT_EQ(cost_of([&] {
                for (int i = 0; i < 3; ++i) search.step();
              }).graphs_made,
              1);
    for (int i = 0; i < 3; ++i) {
      const sim::Counters made = cost_of([&] { search.step(); });
      EXPECT_EQ(made.graph_launches, 1);
      EXPECT_EQ(made.launches + made.library_calls + made.graphs_made, 0);
      EXPECT_EQ(made.device_allocations + made.pinned_allocations + made.pageable_copies, 0);
      EXPECT_EQ(made.copies, 3);  // with this test's download
      EXPECT_LE(made.bytes_copied - made.bytes_downloaded, 4 * 32);
    }
    // A search adds its logit rule, its top-k, two downloads and one wait.
    const sim::Counters shorter = search.cost_of_greedy_search(3), of_one = search.cost_of_greedy_search(4) - shorter;
    EXPECT_EQ(shorter.graphs_made, 1);
    EXPECT_EQ(of_one.graph_launches, 1);
    EXPECT_EQ(of_one.launches + of_one.library_calls, 2);
    EXPECT_EQ(of_one.copies, 4);
    EXPECT_EQ(of_one.host_waits, 1);
  }
}

TEST(DecodingTraffic, P5CapturedStepsHaveTheBitsOfUncapturedOnes) {
  for (const Precision precision : {Precision::fp32, Precision::bf16, Precision::fp16}) {
    SCOPED_TRACE(name_of(precision));
    Floats captured, uncaptured, plain;
    EXPECT_EQ(cost_of([&] { captured = Searching(precision, {.reuse_memory = false}).all_steps(); }).graph_launches, 4);
    sim::settings().graphs_fit = false;
    EXPECT_EQ(cost_of([&] { uncaptured = Searching(precision).all_steps(); }).graph_launches, 0);
    sim::settings().graphs_fit = true;
    EXPECT_TRUE(same_bits(captured, uncaptured));
    EXPECT_EQ(cost_of([&] { plain = Searching(precision, {.fast_kernels = false}).all_steps(); }).graph_launches, 0);
    const double tolerance = precision == Precision::fp32 ? kRounding : precision == Precision::bf16 ? 0x1p-6 : 0x1p-9;
    EXPECT_TRUE(close(captured, widen(plain), tolerance));
  }
}

TEST(DecodingTraffic, TheProfileTimesAGraphAsAWhole) {
  const TempDir folder;
  Searching search(Precision::fp32);
  profile::start(folder / "trace.json");
  EXPECT_EQ(cost_of([&] { search.all_steps(); }).graph_launches, 4);
  EXPECT_THAT(profile::finish(), ::testing::HasSubstr("Graph"));
}

// Closing a stream frees memory and a cuBLAS handle. Both wait for the device, so they must wait for the capture.
TEST(DecodingTraffic, AnotherThreadMayCloseAStreamDuringACapture) {
  const auto squared = [](Stream& stream, const Var& x) {
    Context ctx(stream, Mode::inference);
    return linear(ctx, x, x).value();
  };
  for (const bool has_handle : {false, true}) {
    const auto stream = kernels::open_stream(Device::cuda(0), {});
    auto other = kernels::open_stream(Device::cuda(0), {});
    const Var x(Array{{1, 1}, {3}}.on(*stream));
    Tensor last_of_its_pool = Tensor::zeros(*other, {1, 1});
    if (has_handle) squared(*other, Var(last_of_its_pool));
    if (!has_handle) other.reset();

    RepeatedStep repeated(*stream);
    repeated([&] { return squared(*stream, x); });
    std::future<void> closing;
    const Tensor y = repeated([&] {
      closing = std::async(std::launch::async, [&] {
        other.reset();
        last_of_its_pool = {};
      });
      EXPECT_EQ(closing.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
      return squared(*stream, x);
    });
    closing.get();
    EXPECT_EQ(y.to_host(*stream), Floats{9});
  }
}

}  // namespace
}  // namespace ds::test::decoding_test
