// The embedding library on a GPU that is not the first.
#include <gtest/gtest.h>

#include <dsengine/dsengine.hpp>
#include <future>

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

}  // namespace
}  // namespace ds::test::library_test
