#include "data/text/tokenizer_json.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "data/text/label_layout.h"
#include "data/text/piece_model.h"
#include "data/text/speller.h"
#include "data/text/tokenizer_training.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::tokenizer_json_test {
namespace {

using data::Labels;
using nlohmann::json;
using ::testing::HasSubstr;

constexpr int kClasses = 41, kBlank = 40;

json parakeets() { return json::parse(read_file(fixture("parakeet/8x/tokenizer.json"))); }

Labels labels_from(const json& file) { return Labels(data::parse_tokenizer_json(file.dump(), kClasses, kBlank)); }

Labels written_and_read(const Labels& labels) {
  return Labels(data::parse_tokenizer_json(data::to_tokenizer_json(labels.spec()), labels.size(), labels.blank()));
}

void expect_spells_as_transformers(const Labels& labels) {
  const json spellings = json::parse(read_file(fixture("parakeet/8x.json"))).at("spellings");
  ASSERT_EQ(spellings.size(), 5);
  for (const auto& spelling : spellings.items()) {
    const std::vector<int> ids = spelling.value();
    EXPECT_EQ(labels.encode(spelling.key()), ids);
    EXPECT_EQ(labels.normalize(labels.decode(ids)), spelling.key());
  }
}

TEST(TokenizerJson, P7SpellsAsTransformersDoesAlsoAfterItIsWrittenBack) {
  expect_spells_as_transformers(labels_from(parakeets()));
  expect_spells_as_transformers(written_and_read(labels_from(parakeets())));
}

TEST(TokenizerJson, TakesOlderFilesWithMergesAsTextAndNoBlank) {
  json file = parakeets();
  for (json& merge : file["model"]["merges"]) merge = merge[0].get<std::string>() + " " + merge[1].get<std::string>();
  file["added_tokens"].erase(1);
  expect_spells_as_transformers(labels_from(file));
}

TEST(TokenizerJson, F7TheUnknownTokenIsShownButNeverLearnt) {
  const Labels labels = labels_from(parakeets());
  EXPECT_EQ(labels.decode(std::vector{3, 0, kBlank}), " the<unk>");
  EXPECT_EQ(labels.encode("the zoo"), std::nullopt);
  EXPECT_EQ(labels.unknown_characters("the zoo"), U"z");
}

TEST(TokenizerJson, OurOwnLabelsKeepTheirIdsAndSpellings) {
  using Kind = data::TokenizerOptions::Kind;
  const std::vector<std::string> texts = {"the cat sat on the mat", "that hat is the cat's", "a mat on a hat"};
  std::vector<Labels> all = {Labels::from_texts(std::vector<std::string_view>(texts.begin(), texts.end()))};
  for (const Kind kind : {Kind::unigram, Kind::bpe, Kind::characters}) {
    const std::string model = data::train_tokenizer(texts, {.kind = kind, .vocab_size = 16});
    all.emplace_back(data::lay_out(data::subword_units(model), LabelScheme::blank, data::Units::subwords, model));
  }
  for (const Labels& labels : all) {
    const Labels again = written_and_read(labels);
    EXPECT_EQ(again.spec().units, labels.spec().units);
    for (const std::string& text : texts) EXPECT_EQ(again.encode(text), labels.encode(text).value());
  }
}

TEST(TokenizerJson, NamesWhatItCannotTake) {
  const auto refusal = [](const char* pointer, const json& value) {
    json file = parakeets();
    file[json::json_pointer(pointer)] = value;
    return error_of([&] { labels_from(file); });
  };
  EXPECT_THAT(refusal("/model/type", "WordPiece"), HasSubstr("WordPiece"));
  EXPECT_THAT(refusal("/pre_tokenizer/type", "ByteLevel"), HasSubstr("Metaspace"));
  EXPECT_THAT(refusal("/normalizer", {{"type", "Lowercase"}}), HasSubstr("Lowercase"));
  EXPECT_THAT(refusal("/model/vocab/th", 41), HasSubstr("has the id 41"));
  EXPECT_THAT(refusal("/model/vocab/th", 2), HasSubstr("have one id"));
  EXPECT_THAT(refusal("/model/merges", 7), HasSubstr("not a tokenizer's JSON"));
  EXPECT_THAT(error_of([] { data::parse_tokenizer_json(parakeets().dump(), 43, 42); }), HasSubstr("output 41"));
  EXPECT_THAT(error_of([] { data::parse_tokenizer_json(std::string(100, '['), 2, 0); }), HasSubstr("nested"));
  EXPECT_THAT(error_of([] { data::PieceModel::parse("\x0A\x7Fx"); }), HasSubstr("cut short"));
}

}  // namespace
}  // namespace ds::test::tokenizer_json_test
