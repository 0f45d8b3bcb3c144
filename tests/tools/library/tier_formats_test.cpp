// The TextGrid and ELAN files that dsengine-transcribe writes.
#include <gmock/gmock.h>

#include "data/timed/elan.h"
#include "data/timed/textgrid.h"
#include "tests/support/errors.h"
#include "tools/client/formats.h"

namespace ds::test::tier_formats_test {
namespace {

using cli::Format;
using ::testing::ElementsAre;

std::vector<std::string> read_back(Format format, const dsengine::Transcript& transcript) {
  const std::string text = formatted(format, transcript, {"a.wav", "a", 3});
  std::vector<std::string> shown;
  for (const data::Tier& tier :
       format == Format::eaf ? data::parse_elan("f", text).tiers : data::parse_textgrid("f", text)) {
    shown.push_back(tier.name + ':');
    for (const data::Cue& cue : tier.cues) shown.back() += fmt::format(" {:g}-{:g} {}", cue.start, cue.end, cue.text);
  }
  return shown;
}

TEST(TierFormats, EachVoiceHasItsUtterancesAndWordsAndTextStaysText) {
  const dsengine::Transcript transcript{
      .words = {
          {"<a&b>", 0.5, 0.7, 1, 0}, {"unheard", 0.7, 0.7, 0, 0}, {"\"c\"", 0.8, 1, 1, 0}, {"é\x1b", 2.5, 2.6, 1, 1}}};
  for (const Format format : {Format::textgrid, Format::eaf}) {
    EXPECT_THAT(
        read_back(format, transcript),
        ElementsAre("Speaker 0: 0.5-1.5 <a&b> unheard \"c\"", "Speaker 0 - words: 0.5-0.7 <a&b> unheard 0.8-1 \"c\"",
                    "Speaker 1: 2.5-3 é\\x1b", "Speaker 1 - words: 2.5-2.6 é\\x1b"));
    EXPECT_THAT(read_back(format, {}), ElementsAre("speech:", "words:"));
    const data::TimedText speech = data::parse_timed_text("f", formatted(format, transcript, {"a.wav", "a", 3}));
    ASSERT_EQ(speech.cues.size(), 2);
    EXPECT_EQ(speech.cues[1].speaker, "Speaker 1");
  }
}

}  // namespace
}  // namespace ds::test::tier_formats_test
