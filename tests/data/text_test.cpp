#include "common/text_file.h"
#include "data/text/labels.h"
#include "data/text/unicode.h"
#include "tests/data/helpers.h"

namespace ds::data::text_test {
namespace {

using namespace std::string_view_literals;
using testing::Optional;

TEST(Unicode, F8ComposedAndDecomposedFormsBecomeEqual) {
  EXPECT_EQ(normalize_text("cafe\u0301"), "caf\u00E9");
  EXPECT_EQ(normalize_text("caf\u00E9"), "caf\u00E9");
  EXPECT_EQ(normalize_text("\u1112\u1161\u11AB"), "\uD55C");
}

TEST(Unicode, WhiteSpaceIsCollapsedAndNothingElseChanges) {
  EXPECT_EQ(normalize_text(" \tOne\u00A0\u3000two,\r\n\uFB01\u200C! "), "One two, \uFB01\u200C!");
  EXPECT_EQ(normalize_text(" \n"), "");
}

TEST(Unicode, InvalidBytesAreRefused) {
  for (const char* bytes : {"caf\xE9", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bytes));
    EXPECT_THROW(normalize_text(bytes), Error);
  }
  EXPECT_THAT(error_of([] { code_points("caf\xE9"); }), Mentions("byte 4", "0xE9"));
}

using TextFile = WithFiles;

TEST_F(TextFile, EveryWayOfSavingGivesTheSameText) {
  for (const std::string_view bytes : {"a\n😀"sv, "\xEF\xBB\xBF\x61\r\n😀"sv, "a\r😀"sv, "a\r\r\n\xEF\xBB\xBF😀"sv,
                                       "\xFF\xFE\x61\0\r\0\n\0\x3D\xD8\0\xDE"sv, "\xFE\xFF\0a\0\n\xD8\x3D\xDE\0"sv,
                                       "\xFF\xFE\0\0a\0\0\0\n\0\0\0\0\xF6\x01\0"sv}) {
    EXPECT_EQ(read_text_file(folder_.write("text", bytes)), "a\n😀");
  }
}

TEST_F(TextFile, OtherFilesAreRefused) {
  EXPECT_THAT(error_of([&] { read_text_file(write_clip("a.wav", 10)); }), Mentions("a.wav", "not text"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_.write("a", "\x1F\x8B\x08\0"sv)); }), Mentions("gzip"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_.write("a", "\xFF\xFE\x3D\xD8"sv)); }), Mentions("not text"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_.write("a", "ab\nc\0"sv)); }), Mentions("line 2", "zero byte"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_.write("a", "a\0\n\0"sv)); }),
              Mentions("UTF-16", "byte order mark"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_ / "absent"); }), Mentions("absent", "does not exist"));
  EXPECT_THAT(error_of([&] { read_text_file(folder_.path()); }), Mentions("directory"));
}

class LabelsFile : public WithFiles {
 protected:
  Labels labels(std::string_view bytes) { return Labels::read(folder_.write("labels.json", bytes)); }
  std::string refusal(std::string_view bytes) {
    return error_of([&] { labels(bytes); });
  }
};

TEST_F(LabelsFile, F9JsonAndLinesGiveTheSameLabels) {
  for (const char* bytes :
       {R"(["A", "e\u0301", "_", " "])", "\xEF\xBB\xBF[\r\n\"A\",\r\n\"é\",\r\n\"_\",\r\n\" \"\r\n]\r\n",
        "A\r\né\r\n_\r\n \r\n\r\n", "A \né\n   \n_\n<space>"}) {
    EXPECT_THAT(labels(bytes).symbols(), ElementsAre("A", "é", "_", " "));
    EXPECT_EQ(labels(bytes).blank(), 2);
  }
  EXPECT_THAT(labels("[\n\"\n_\n]\n").symbols(), ElementsAre("[", "\"", "_", "]"));
}

TEST_F(LabelsFile, MistakesAreNamedWithFileAndEntry) {
  EXPECT_THAT(refusal(R"(["_", "A", "B", "A"])"), Mentions("labels.json", "entries 2 and 4", "'A' (U+0041)"));
  EXPECT_THAT(refusal(R"(["_", "\u00e9", "e\u0301"])"), Mentions("entries 2 and 3", "U+00E9"));
  EXPECT_THAT(refusal(R"(["_", "A", "_"])"), Mentions("entries 1 and 3", "blank"));
  EXPECT_THAT(refusal(R"(["_", "CH"])"), Mentions("entry 2", "\"CH\""));
  EXPECT_THAT(refusal(R"(["_", ""])"), Mentions("entry 2", "empty"));
  EXPECT_THAT(refusal(R"(["_", 7])"), Mentions("entry 2", "number"));
  EXPECT_THAT(refusal(R"(["A", "B"])"), Mentions("no blank"));
  EXPECT_THAT(refusal("[\"_\",\n\"A\" \"B\"]"), Mentions("labels.json", "JSON", "line 2"));
  EXPECT_THAT(refusal(R"({"A": 1})"), Mentions("array"));
  EXPECT_THAT(refusal("_\n\xE9\n"), Mentions("entry 2", "UTF-8"));
  EXPECT_THAT(refusal(""), Mentions("at least one"));
}

TEST(Labels, BuiltFromTextTheyAreTheBlankAndThenSorted) {
  const std::vector<std::string_view> texts{"bé a", "", "a_b"};
  const Labels labels = Labels::from_texts(texts);
  EXPECT_THAT(labels.symbols(), ElementsAre("_", " ", "_", "a", "b", "é"));
  EXPECT_EQ(labels.blank(), 0);
  EXPECT_THAT(error_of([] { Labels::from_texts({}); }), Mentions("empty"));
}

TEST(Labels, AnUnderscoreInTheTextIsNeverTheBlank) {
  const Labels stored({"_", "_", "a"}, 0);
  EXPECT_THAT(stored.encode("a_"), Optional(ElementsAre(2, 1)));
  EXPECT_EQ(stored.decode(std::vector{0, 2, 0, 1}), "a_");
  EXPECT_EQ(Labels({"_", "a"}, 0).encode("a_"), std::nullopt);
}

TEST(Labels, F7UnknownCharactersAreNeverDropped) {
  const Labels labels({"A", " ", "_"}, 2);
  EXPECT_THAT(labels.encode(""), Optional(IsEmpty()));
  EXPECT_EQ(labels.encode("A 7"), std::nullopt);
  EXPECT_EQ(labels.unknown_characters("aA 77"), U"a77");
}

TEST(Labels, IdsOutsideTheAlphabetAreErrors) {
  EXPECT_THROW(Labels({"_", "A"}, 2), Error);
  EXPECT_THROW(Labels({"_", "A"}, 0).decode(std::vector{2}), Error);
}

}  // namespace
}  // namespace ds::data::text_test
