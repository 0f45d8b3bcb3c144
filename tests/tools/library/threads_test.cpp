// Also run under ThreadSanitizer.
#include <future>

#include "tests/tools/library/library_test.h"

namespace ds::test::threads_test {
namespace {

using dsengine::Audio;
using dsengine::Session;
using Library = LibraryTest;

TEST_F(Library, F26EightThreadsShareAModelAndEachGetsItsOwnAnswer) {
  const dsengine::Model model(tone_model);
  std::vector<std::future<int>> threads;
  for (const char* text : {"a", "b c", "cd", "de a", "e", "ab", "c e", "da"}) {
    const Audio clip = audio_of(tones_for(text));
    const std::string expected = all_of(Session(dsengine::Model(tone_model)).transcribe(clip));
    threads.push_back(std::async(std::launch::async, [&model, clip, expected] {
      Session session(model);
      int same = 0;
      for (int i = 0; i < 100; ++i) same += all_of(session.transcribe(clip)) == expected ? 1 : 0;
      return same;
    }));
  }
  for (std::future<int>& thread : threads) EXPECT_EQ(thread.get(), 100);
}

}  // namespace
}  // namespace ds::test::threads_test
