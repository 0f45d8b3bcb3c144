// The embedding library on a GPU that is not the first.
#include <gtest/gtest.h>

#include <dsengine/dsengine.hpp>
#include <future>

#include "tests/cuda_sim/simulator.h"
#include "tests/support/files.h"
#include "tests/tools/support/tone_corpus.h"

namespace ds::test::library_test {
namespace {

TEST(EmbeddedLibrary, F26ThreadsShareAModelOnTheSecondGpu) {
  const dsengine::Model model(fixture("models/format1.safetensors"), {.device = "cuda:1"});
  const auto hear = [&model](const char* text) {
    return dsengine::Session(model).transcribe(dsengine::Audio::from_samples(tones_for(text), kToneRate)).text;
  };
  std::future<std::string> other = std::async(std::launch::async, hear, "ab cd");
  EXPECT_EQ(hear("ed"), "ed");
  EXPECT_EQ(other.get(), "ab cd");
}

TEST(EmbeddedLibrary, SessionsRunAModelWithTheKernelsThatItWasLoadedFor) {
  for (const bool plain : {false, true}) {
    const dsengine::Model model(
        fixture("models/format1.safetensors"),
        {.device = "cuda:0", .precision = "fp16", .gpu_kernels = plain ? "plain" : "auto", .rnn_method = "cudnn"});
    EXPECT_STREQ(model.info().gpu_kernels, plain ? "plain" : "fast");
    EXPECT_STREQ(model.info().rnn_method, "cudnn");
    bool by_steps = false;
    sim::settings().lets_run = [&](const std::string& kernel) {
      by_steps = by_steps || kernel.find("step_forward") != std::string::npos;
      return true;
    };
    EXPECT_EQ(dsengine::Session(model).transcribe(dsengine::Audio::from_samples(tones_for("ed"), kToneRate)).text,
              "ed");
    sim::settings().lets_run = nullptr;
    EXPECT_FALSE(by_steps);
  }
}

}  // namespace
}  // namespace ds::test::library_test
