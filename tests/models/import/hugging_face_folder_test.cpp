// Tokenizers and language models in folders of transformers. The texts are those that its tokenizers decode.
#include <nlohmann/json.hpp>

#include "data/text/words.h"
#include "engine/infer/recognize.h"
#include "engine/io/safetensors.h"
#include "engine/model/model_file.h"
#include "models/import/hugging_face_folder.h"
#include "models/open/hugging_face.h"
#include "models/open/open_model.h"
#include "tests/support/audio.h"
#include "tests/support/errors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::hugging_face_folder_test {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;

constexpr int kClasses = 9;
constexpr const char* kFairseqOrder = R"({"<s>":0, "<pad>":1, "</s>":2, "<unk>":3, "|":4, "x":5, "y":6, "z":7, "w":8})";
constexpr const char* kPhones = R"({"<pad>":0, "<unk>":1, "|":2, "a\u0303":3, "tʃ":4, "t":5, "ʃ":6, "S":7, "i.5":8})";
constexpr const char* kPhoneTokenizer =
    R"({"tokenizer_class": "Wav2Vec2PhonemeCTCTokenizer", "word_delimiter_token": "|"})";
constexpr const char* kArpa =
    "\\data\\\nngram 1=5\n\n\\1-grams:\n-9 <unk>\n-99 <s>\n-1 </s>\n-1 AB\n-1 CAB\n\n\\end\\\n";

class HuggingFaceFolders : public ::testing::Test {
 protected:
  HuggingFaceFolders() { fs::copy(fixture("hugging_face/wav2vec2-base"), folder); }

  void write_tokenizer(const std::string& vocabulary, const std::string& config = "{}") const {
    dir.write("model/vocab.json", vocabulary);
    dir.write("model/tokenizer_config.json", config);
  }
  void configure_blank(int id) const {
    Json config = Json::parse(read_file(folder / "config.json"));
    config["pad_token_id"] = id;
    dir.write("model/config.json", config.dump());
  }
  // As training leaves a network: the blank is by far the likeliest label where nothing is said.
  void train_blank(int id) const {
    std::vector<NamedTensor> tensors;
    for (const auto& [name, tensor] : HuggingFaceFolder(folder / "pytorch_model.bin").tensors()) {
      std::vector<float> values = tensor.fetch().floats();
      if (name == "lm_head.bias") values[id] += 30;
      tensors.push_back({name, StoredTensor::of({tensor.shape, values})});
    }
    write_safetensors(folder / "model.safetensors", {}, tensors);
  }

  std::unique_ptr<Model> open(const fs::path& location) { return open_model(location, *stream, {.warn = warn}); }
  static std::string text(const Model& model, const std::vector<int>& ids) { return spell(model.labels(), ids); }
  static std::vector<std::string> each_text(const Model& model) {
    std::vector<std::string> texts(model.labels().size());
    for (int id = 0; id < model.labels().size(); ++id) texts[id] = model.labels().decode({&id, 1});
    return texts;
  }

  // Through a model file, and from that through a folder.
  void expect_survives_conversion(const Model& model) {
    const fs::path file = dir / fmt::format("{}.safetensors", ++conversions), again = dir / std::to_string(conversions);
    save_model(file, model, *stream);
    export_hugging_face(*open(file), *stream, again);
    for (const fs::path& location : {file, again}) {
      const std::unique_ptr<Model> found = open(location);
      EXPECT_EQ(each_text(*found), each_text(model)) << location;
      EXPECT_EQ(found->labels().blank(), model.labels().blank());
      EXPECT_EQ(found->labels().spec().units, model.labels().spec().units);
    }
  }

  Finished fine_tune(const std::string& transcript, const Words& options) const {
    dir.write("clip.wav", wav_bytes(hiss(4000, 1)));
    const fs::path manifest = dir.write("train.csv", "audio,text\nclip.wav," + transcript + '\n');
    return run(Words{built("bin/dsengine-train"), "--finetune-from", folder, "--train-manifest", manifest,
                     "--val-manifest", manifest, "--save-folder", dir / "run", "--max-steps", "1", "--lr", "1e-9",
                     "--devices", "cpu", "--threads", "1"} +
               options);
  }
  std::unique_ptr<Model> fine_tuned(const std::string& transcript, const Words& options) {
    EXPECT_THAT(fine_tune(transcript, options), EndedWith(0));
    return open(dir / "run/model.safetensors");
  }

  std::vector<float> head_of(const Model& model) const {
    for (const Parameter& parameter : model.parameters().all()) {
      if (parameter.name() == "lm_head.weight") return parameter.var().value().to_host(*stream);
    }
    return {};
  }

  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  TempDir dir;
  const fs::path folder = dir / "model";
  int conversions = 0;
  std::vector<std::string> warnings;
  const Warn warn = [this](const std::string& warning) { warnings.push_back(warning); };
};

TEST_F(HuggingFaceFolders, TheBlankIsTheOneThatWasTrainedWhateverTheConfigSays) {
  write_tokenizer(kFairseqOrder);
  for (const int configured : {0, 1}) {
    for (const int trained : {0, 1}) {
      configure_blank(configured);
      train_blank(trained);
      warnings.clear();
      const std::unique_ptr<Model> model = open(folder);
      EXPECT_EQ(model->labels().blank(), trained);
      EXPECT_EQ(text(*model, {5, trained, 5, 4, trained, 6}), "xx y");
      EXPECT_EQ(warnings.empty(), configured == 1 && trained == 1);
      expect_survives_conversion(*model);
    }
  }
}

TEST_F(HuggingFaceFolders, AnUntrainedHeadKeepsTheBlankOfItsFiles) {
  write_tokenizer(kFairseqOrder);
  for (const int configured : {0, 1}) {
    configure_blank(configured);
    EXPECT_EQ(open(folder)->labels().blank(), configured);
  }
}

TEST_F(HuggingFaceFolders, PhonesAreWrittenApart) {
  write_tokenizer(kPhones, kPhoneTokenizer);
  const std::unique_ptr<Model> model = open(folder);
  const data::Labels& labels = model->labels();
  EXPECT_EQ(text(*model, {4, 0, 5, 6, 2, 3, 1, 7, 8}), "tʃ t ʃ \u00e3 <unk> S i.5");
  EXPECT_EQ(data::words_of(labels, std::vector{4, 2, 5, 6}).size(), 3);
  EXPECT_EQ(labels.encode(labels.normalize("tʃ t ʃ | a\u0303 <unk> tS")), std::vector({4, 5, 6, 2, 3, 1, 1}));
  EXPECT_EQ(scoring_rules(*model).apply("S s i.5"), "S s i.5");
  expect_survives_conversion(*model);
}

TEST_F(HuggingFaceFolders, FineTuningKeepsPhonesAndAddsWholeOnes) {
  write_tokenizer(kPhones, kPhoneTokenizer);
  EXPECT_THAT(fine_tune("tʃ dʒ t St", {}), EndedWith(1, "not among them: St dʒ", "--extend-labels"));
  const std::unique_ptr<Model> model = fine_tuned("tʃ dʒ t S", {"--extend-labels"});
  EXPECT_EQ(model->labels().size(), kClasses + 1);
  EXPECT_EQ(text(*model, {4, kClasses, 2, 7}), "tʃ dʒ S");
}

TEST_F(HuggingFaceFolders, AnotherKindOfTokenizerIsNamed) {
  write_tokenizer(kFairseqOrder, R"({"tokenizer_class": "RobertaTokenizer"})");
  EXPECT_THAT(error_of([&] { open(folder); }), Mentions("tokenizer_config.json", "RobertaTokenizer"));
}

TEST_F(HuggingFaceFolders, TheVocabularyWinsOverStaleAddedTokens) {
  write_tokenizer(R"({"<pad>":0, "|":1, "a":2, "b":3, "c":4, "d":5, "<unk>":6})");
  dir.write("model/added_tokens.json", R"({"<s>":4, "</s>":5, "e":7, "a":8, "f":9})");
  EXPECT_THAT(each_text(*open(folder)), ElementsAre("", " ", "a", "b", "c", "d", "<unk>", "e", "a"));
  EXPECT_THAT(warnings, Contains(Mentions("added_tokens.json", "<s>", "\"c\"")));
}

TEST_F(HuggingFaceFolders, LabelsThatShareAnIdOrASpellingKeepTheirText) {
  write_tokenizer(R"({"<pad>":0, " ":1, "-":2, "|":2, "q":3, "Q":4, "z":5, "k":5, "<unk>":6, "[UNK]":7})",
                  R"({"do_lower_case": true, "unk_token": "[UNK]"})");
  const std::unique_ptr<Model> model = open(folder);
  EXPECT_THAT(each_text(*model), ElementsAre("", " ", " ", "q", "q", "k", "<unk>", "<unk>", "<unk>"));
  EXPECT_EQ(model->labels().encode("q k"), std::vector({4, 2, 5}));
  expect_survives_conversion(*model);

  const std::unique_ptr<Model> tuned = fine_tuned("q k", {});
  EXPECT_EQ(each_text(*tuned), each_text(*model));
  EXPECT_THAT(head_of(*tuned), ::testing::Pointwise(::testing::FloatNear(1e-5F), head_of(*model)));
}

TEST_F(HuggingFaceFolders, AnyVocabularySurvivesConversion) {
  Random random(RandomKey(15));
  std::vector<std::string> tokens = {"a", "A", "b", "B", "ch", "|", " ", "<unk>", "<s>", "</s>", "é"};
  for (int trial = 0; trial < 24; ++trial) {
    random.shuffle(tokens);
    const auto any_id = [&] { return static_cast<int>(random.uniform(0, kClasses)); };
    nlohmann::ordered_json vocabulary = {{"<pad>", any_id()}};
    for (int i = 0; i < kClasses; ++i) vocabulary[tokens[i]] = any_id();
    Json config = {{"do_lower_case", trial % 2 == 0}, {"replace_word_delimiter_char", trial % 4 == 1 ? "" : " "}};
    if (trial % 3 == 0) config["tokenizer_class"] = "Wav2Vec2PhonemeCTCTokenizer";
    SCOPED_TRACE(vocabulary.dump() + config.dump());
    write_tokenizer(vocabulary.dump(), config.dump());
    configure_blank(vocabulary["<pad>"]);
    const std::unique_ptr<Model> model = open(folder);
    EXPECT_THAT(each_text(*model), ::testing::Not(Contains(Mentions("unused"))));
    expect_survives_conversion(*model);
  }
}

TEST_F(HuggingFaceFolders, ABundledArpaFileIsUsedUnlessTheUserChoosesOtherwise) {
  const std::string bundled = dir.write("model/language_model/3gram.arpa", kArpa), other = dir.write("my.arpa", kArpa);
  dir.write("model/language_model/attrs.json", R"({"alpha": 0.25, "beta": 2.5, "score_boundary": true})");
  dir.write("model/language_model/unigrams.txt", "AB\nCAB\n");
  const std::unique_ptr<Model> model = open(folder);
  const DecodeOptions options = decode_options(*model, {}, warn);
  EXPECT_TRUE(options.decoder == Decoder::beam && options.guidance && options.lm_path == bundled);
  EXPECT_THAT(std::vector({options.alpha, options.beta}), ElementsAre(0.25, 2.5));
  EXPECT_EQ(decode_options(*model, {{"alpha", "2"}}, warn, &options).guidance, options.guidance);
  EXPECT_THAT(warnings, ElementsAre(Mentions(bundled)));
  EXPECT_EQ(decode_options(*model, {{"lm-path", other}}).lm_path, other);
  EXPECT_EQ(decode_options(*model, {{"lm-path", ""}}).guidance, nullptr);
  EXPECT_EQ(decode_options(*model, {{"decoder", "greedy"}}).guidance, nullptr);

  EXPECT_THAT(run({built("bin/dsengine-convert"), folder, dir / "out.safetensors"}),
              EndedWith(0, "--lm-path " + bundled));
  const DecodeOptions converted = decode_options(*open(dir / "out.safetensors"));
  EXPECT_TRUE(!converted.guidance && converted.alpha == 0.25);
}

TEST_F(HuggingFaceFolders, ABundledModelThatCannotBeReadIsNamed) {
  for (const std::string name : {"5gram.bin", "cut.arpa"}) {
    const fs::path file = dir.write("model/language_model/" + name, std::string(kArpa, 30));
    warnings.clear();
    EXPECT_EQ(decode_options(*open(folder), {}, warn).decoder, Decoder::greedy);
    EXPECT_THAT(warnings, ElementsAre(Mentions(name, "not used")));
    fs::remove(file);
  }
}

}  // namespace
}  // namespace ds::test::hugging_face_folder_test
