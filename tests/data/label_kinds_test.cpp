#include "common/base64.h"
#include "common/strings.h"
#include "data/batching/label_counts.h"
#include "data/text/labels.h"
#include "data/text/tokenizer_training.h"
#include "data/text/unicode.h"
#include "tests/data/helpers.h"

namespace ds::data::label_kinds_test {
namespace {

using testing::Optional;
using LabelKinds = WithFiles;
using enum LabelScheme;

TEST_F(LabelKinds, EachSchemeHasItsSpecialSymbolsInTheirPlaces) {
  const std::string_view texts[] = {"b a"};
  const Labels padded = Labels::from_texts(texts, pad_start_end), espnet = Labels::from_texts(texts, blank_unknown_end);
  EXPECT_THAT(std::vector({padded.blank(), padded.start(), padded.end(), padded.unknown()}), ElementsAre(0, 1, 2, -1));
  EXPECT_THAT(padded.encode("a b"), Optional(ElementsAre(4, 3, 5)));
  EXPECT_EQ(padded.encode("ax"), std::nullopt);
  EXPECT_EQ(padded.decode(std::vector{1, 4, 0, 5, 2}), "ab");

  EXPECT_THAT(std::vector({espnet.blank(), espnet.start(), espnet.end(), espnet.unknown()}), ElementsAre(0, 5, 5, 1));
  EXPECT_THAT(espnet.encode("ax"), Optional(ElementsAre(3, 1)));
  EXPECT_EQ(espnet.unknown_characters("ax"), U"x");
  EXPECT_EQ(espnet.decode(std::vector{5, 3, 0, 1, 5}), "a<unk>");
  EXPECT_EQ(espnet.with_scheme(pad_start_end).symbols(), padded.symbols());
}

TEST_F(LabelKinds, AnUnderscoreIsTheBlankExceptInTheTransformersFile) {
  const auto path = folder_.write("labels.json", R"(["_", "'", "ab", "a", " "])");
  const Labels labels = Labels::read(path, pad_start_end);
  EXPECT_EQ(labels.size(), 8);
  EXPECT_THAT(labels.encode("_b "), Optional(ElementsAre(3, 6, 7)));
  EXPECT_THAT(Labels::read(folder_.write("labels.txt", "a\n_\n"), blank_unknown_end).symbols(),
              ElementsAre("<blank>", "<unk>", "a", "<eos>"));
}

TEST_F(LabelKinds, RolesMayLieAnywhereAndStayWithTheirSymbols) {
  const Labels labels(
      {.symbols = {"a", "<s>", "b", "?", "_", "</s>"}, .roles = {.blank = 4, .start = 1, .end = 5, .unknown = 3}});
  EXPECT_THAT(*labels.encode("abc"), ElementsAre(0, 2, 3));
  EXPECT_EQ(labels.decode(std::vector{1, 0, 4, 3, 2, 5}), "a<unk>b");
  const Labels more = labels.with_characters(U"c");
  EXPECT_THAT(std::vector({more.blank(), more.start(), more.end(), more.unknown()}), ElementsAre(4, 1, 6, 3));
  EXPECT_THAT(*more.encode("c"), ElementsAre(5));
  EXPECT_THAT(error_of([] { Labels({.symbols = {"_", "a", "b"}, .roles = {.end = 3}}); }), Mentions("end", "3 labels"));
}

TEST_F(LabelKinds, ADictionaryKeepsItsOrderUnderEveryScheme) {
  const auto path = folder_.write("units.txt", "<unk> 1\r\n<NOISE> 7\r\n\r\n<space>\t3\r\nA 4\r\n");
  for (const LabelScheme scheme : {blank, pad_start_end, blank_unknown_end}) {
    const Labels labels = Labels::read_dictionary(path, scheme);
    std::vector<int> ids;
    for (const int number : {4, 3, 2, 1}) ids.push_back(labels.dictionary_entry(number).value());
    EXPECT_EQ(labels.encode("A <NOISE>B"), ids);
    EXPECT_EQ(labels.decode(ids), "A <NOISE><unk>");
    EXPECT_EQ(labels.dictionary_entry(0), std::nullopt);
    EXPECT_EQ(labels.dictionary_entry(5), std::nullopt);
  }
  const Labels pieces = Labels::read_dictionary(folder_.write("bpe.txt", "\u2581 1\n\u2581A 2\nA 3\nB 4\n"), blank);
  EXPECT_THAT(pieces.encode("AA B"), Optional(ElementsAre(2, 3, 1, 4)));

  const auto refusal = [&](const char* text) {
    return error_of([&] { Labels::read_dictionary(folder_.write("bad.txt", text), blank); });
  };
  EXPECT_THAT(refusal("A 1\n\nB\n"), Mentions("bad.txt", "line 3"));
  EXPECT_THAT(refusal("A 1\nA 2\n"), Mentions("line 2 repeats"));
  EXPECT_THAT(refusal("<blank> 0\n"), Mentions("line 1", "remove"));
  EXPECT_THAT(refusal(""), Mentions("at least one"));
}

TEST_F(LabelKinds, ALearntTokenizerRepeatsAndAltersNoText) {
  // Unicode's compatibility forms would change the last three.
  const char* syllables[] = {"ka", "to", "É", "ri ", "mu ", "\uFB01", "\uFF21", "\u00B2"};
  Random random(RandomKey(3));
  std::vector<std::string> texts(200);
  for (std::string& text : texts) {
    for (int64_t count = 1 + random.below(12); count > 0; --count) text += syllables[random.below(8)];
    text = normalize_text(text);
  }
  using Kind = TokenizerOptions::Kind;
  for (const Kind kind : {Kind::unigram, Kind::bpe, Kind::characters}) {
    const std::string model = train_tokenizer(texts, {kind, 24});
    EXPECT_EQ(model, train_tokenizer(texts, {kind, 24}));
    EXPECT_EQ(from_base64(to_base64(model)), model);
    const Labels labels = Labels::read_tokenizer(folder_.write("pieces.model", model), pad_start_end);
    EXPECT_EQ(labels.size(), 3 + (kind == Kind::characters ? 13 : 23));
    for (const std::string& text : texts) ASSERT_EQ(normalize_text(labels.decode(labels.encode(text).value())), text);
    EXPECT_EQ(labels.encode("ka?!"), std::nullopt);
    EXPECT_EQ(labels.unknown_characters("ka?! to?"), U"?!?");
    const Labels lenient = labels.with_scheme(blank_unknown_end);
    EXPECT_EQ(lenient.decode(lenient.encode("ka?!").value()), " ka<unk>");
  }
  EXPECT_THAT(error_of([&] { train_tokenizer(texts, {Kind::bpe, 5}); }), Mentions("need 14 pieces", "raise"));
  EXPECT_THAT(error_of([&] { train_tokenizer(texts, {Kind::unigram, 9000}); }), Mentions("at most", "9000"));
  EXPECT_THAT(error_of([&] { Labels::read_tokenizer(folder_.write("x.model", "text"), blank); }),
              Mentions("x.model", "not a SentencePiece model"));
}

TEST_F(LabelKinds, P7SubwordsAreThoseOfSentencePiece) {
  DS_REQUIRE_REFERENCE();
  const auto file = [](const std::string& name) { return test::reference("data/formats/sentencepiece/" + name); };
  const std::string input = test::read_file(file("input.txt"));
  for (const std::string name : {"an4_bpe100", "an4_unigram100", "librispeech_unigram5000"}) {
    const Labels labels = Labels::read_tokenizer(file(name + ".model"), blank_unknown_end);
    const std::string pieces = test::read_file(file(name + ".pieces.txt"));
    const auto lines = split(input, '\n'), expected = split(pieces, '\n');
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::vector<int> ids = labels.encode(lines[i]).value();
      const auto symbols = split(expected.at(i), ' ');
      ASSERT_EQ(ids.size(), symbols.size()) << name << ": " << lines[i];
      for (size_t n = 0; n < ids.size(); ++n) {
        const bool is_piece = std::count(labels.symbols().begin(), labels.symbols().end(), symbols[n]) > 0;
        EXPECT_EQ(labels.symbols()[ids[n]], is_piece ? symbols[n] : Labels::kUnknown);
      }
    }
  }
}

TEST_F(LabelKinds, CountsAreOfUtterances) {
  Corpus corpus(16000);
  for (const char* text : {"aab", "a", ""}) corpus.add({.text = text});
  EXPECT_THAT(count_labels(corpus, Labels::from_texts(corpus.texts(), blank_unknown_end)), ElementsAre(0, 0, 2, 1, 3));
}

TEST(Base64, HasTheExamplesOfItsStandard) {
  for (const auto& [bytes, text] : {std::pair("", ""), {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}}) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
  }
  EXPECT_THAT(error_of([] { from_base64("Z?=="); }), Mentions("Base64"));
}

}  // namespace
}  // namespace ds::data::label_kinds_test
