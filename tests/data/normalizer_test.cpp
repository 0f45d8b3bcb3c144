#include "data/text/normalizer.h"

#include <gtest/gtest.h>

namespace ds::data::normalizer_test {
namespace {

// The results are those of transformers' EnglishTextNormalizer.
TEST(Normalizer, EnglishIsWhispers) {
  const auto english = Normalizer::english({{"colour", "color"}, {"grey", "gray"}});
  for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Mr. Smith won't pay twenty-one dollars and fifty cents.", "mister smith will not pay $21.50"},
           {"Um, the colour's [music] grey (laughs), isn't it?", "the color is gray is not it"},
           {"one hundred and five, nineteen eighty four, the 3rd, 1,000.50", "1051984 the 3rd 1000.50"},
           {"Dr. O'Neil's café: two point five percent", "doctor 0 neil is cafe 2.5%"},
           {"one, double oh seven, minus three, the nineteen sixties", "1007 -3 the 1960s"},
           {"two and a half million of one thousand two hundred thirty-first", "2500000 of 1231st"},
           {"", ""}})
    EXPECT_EQ((*english)(text), expected);
}

TEST(Normalizer, NeitherPartsAnIndicWordAtItsVowels) {
  EXPECT_EQ((*Normalizer::basic())("नमस्ते, दुनिया! [music] Straße №5"), "नमस्ते दुनिया straße no5");
  EXPECT_EQ((*Normalizer::english({}))("नमस्ते, தமிழ்!"), "नमस्ते தமிழ்");
}

}  // namespace
}  // namespace ds::data::normalizer_test
