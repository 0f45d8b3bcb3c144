#include "common/strings.h"
#include "data/audio/audio_file.h"
#include "data/batching/batch.h"
#include "data/batching/front_end.h"
#include "data/kaldi/archive.h"
#include "data/kaldi/table.h"
#include "engine/io/safetensors.h"
#include "tests/data/helpers.h"
#include "tests/support/archive.h"

namespace ds::data::kaldi_test {
namespace {

using test::fixture;

Matrix<float> matrix_at(const std::string& place) { return read_matrix<float>(MatrixPlace::parse(place)); }

class Kaldi : public WithFiles {
 protected:
  Corpus read_at(std::string_view name, const CorpusOptions& options = {.threads = 3}) {
    return Corpus::read({(folder_ / name).string()}, options, warn());
  }
  static std::vector<std::string> skips(const Corpus& corpus) {
    std::vector<std::string> all;
    for (const Skipped& row : corpus.skipped()) all.push_back(row.message());
    return all;
  }
  // Of 37 by 5 values at offset 3, 6 by 5 at 761 and 12 by 5 at 899.
  void copy_archive(std::string_view name) const { folder_.write(name, test::read_file(fixture("kaldi/plain.ark"))); }

  const SafetensorsFile golden_{fixture("golden/kaldi_features.safetensors")};
};

TEST_F(Kaldi, P7EveryCodingGivesWhatKaldiReads) {
  for (const std::string name : {"plain", "range", "text", "cm", "cm2", "cm3", "cm_auto"}) {
    const std::string index = test::read_file(fixture("kaldi/" + name + ".scp"));
    ASSERT_GE(table_lines(index).size(), 2);
    for (const TableLine& line : table_lines(index)) {
      const std::string tensor = fmt::format("{}.{}", name, line.key);
      const Matrix<float> matrix = matrix_at(fixture("kaldi") / line.value);
      EXPECT_EQ(Shape({matrix.size.rows, matrix.size.columns}), golden_.entry(tensor).shape) << tensor;
      EXPECT_LE(max_difference(matrix.values, golden_.read(tensor)), name == "plain" ? 0 : 1e-5) << tensor;
    }
  }
  EXPECT_EQ(matrix_at(fixture("kaldi/double.ark:3")).values, golden_.read("double.m1"));
}

TEST_F(Kaldi, ARangeIsThatPartOfTheWhole) {
  Random random(RandomKey(1));
  for (const char* name : {"plain", "double", "text", "cm", "cm2", "cm3"}) {
    const std::string place = fixture(fmt::format("kaldi/{}.ark:3", name));
    const std::vector<float> whole = matrix_at(place).values;
    for (int trial = 0; trial < 20; ++trial) {
      const int64_t top = random.below(37), bottom = top + random.below(40 - top);
      const int64_t left = random.below(5), right = left + random.below(5 - left);
      std::vector<float> part;
      for (int64_t row = top; row <= std::min<int64_t>(bottom, 36); ++row)
        part.insert(part.end(), whole.begin() + row * 5 + left, whole.begin() + row * 5 + right + 1);
      ASSERT_EQ(matrix_at(fmt::format("{}[{}:{},{}:{}]", place, top, bottom, left, right)).values, part) << name;
    }
    EXPECT_THAT(error_of([&] { matrix_at(place + "[0:40]"); }), Mentions("only 37 rows"));
    EXPECT_THAT(error_of([&] { matrix_at(place + "[:,0:5]"); }), Mentions("only 5 columns"));
    EXPECT_THAT(error_of([&] { matrix_at(place + "[4:2]"); }), Mentions("not a range"));
  }
}

TEST_F(Kaldi, ADamagedArchiveIsRefusedByNameOrGivesFiniteValues) {
  Random random(RandomKey(2));
  for (const char* name : {"plain", "double", "text", "cm", "cm2", "cm3"}) {
    const std::string sound = test::read_file(fixture(fmt::format("kaldi/{}.ark", name)));
    for (size_t length = 0; length < 200; length += 1 + length / 16) {
      const std::string path = folder_.write("cut.ark", sound.substr(0, length));
      ASSERT_THAT(error_of([&] { probe_matrix(MatrixPlace::parse(path + ":3")); }), Mentions("cut.ark:3"));
    }
    for (int trial = 0; trial < 100; ++trial) {
      std::string bytes = sound;
      bytes[random.below(32)] = static_cast<char>(random.below(256));
      try {
        for (const float value : matrix_at(folder_.write("bad.ark", bytes).string() + ":3").values)
          ASSERT_TRUE(std::isfinite(value));
      } catch (const Error& error) {
        ASSERT_THAT(error.what(), Mentions("bad.ark:3"));
      }
    }
  }
}

TEST_F(Kaldi, GlobalStatisticsAreReadAndChecked) {
  const Cmvn cmvn = read_cmvn(fixture("kaldi/cmvn.ark"), 80);
  const std::vector<float> expected = golden_.read("cmvn_stats");
  EXPECT_EQ(cmvn.count, expected[80]);
  EXPECT_FLOAT_EQ(cmvn.sums[7], expected[7]);
  EXPECT_FLOAT_EQ(cmvn.squares[7], expected[88]);
  EXPECT_EQ(read_cmvn(folder_.write("text", " [\r\n 1 2 4\r\n 3 5 0 ]\r\n"), 2).squares, std::vector<double>({3, 5}));
  EXPECT_THAT(error_of([] { read_cmvn(fixture("kaldi/cmvn.ark"), 83); }), Mentions("cmvn.ark", "2 by 81", "2 by 84"));
  EXPECT_THAT(error_of([] { read_cmvn(fixture("kaldi/plain.ark"), 4); }), Mentions("plain.ark", "keys"));
}

TEST_F(Kaldi, SegmentsAreThoseSamplesOfTheirRecording) {
  const std::vector<float> whole = read_audio(write_clip("d/my clip.wav", 16000), 16000);
  folder_.write("d/wav.scp", "\xEF\xBB\xBFrec\tmy clip.wav \r\n\r\n");
  folder_.write("d/segments", "a rec 0.05 0.31\nb  rec 0.75 -1\nc rec 0.5 1.2\n");
  folder_.write("d/text", "c\nb SECOND  ONE\na FIRST\n");
  folder_.write("d/utt2spk", "a anna\n");
  const Corpus corpus = read_at("d");
  ASSERT_EQ(corpus.size(), 3);
  EXPECT_THAT(corpus.texts(), ElementsAre("FIRST", "SECOND ONE", ""));
  EXPECT_EQ(corpus[0].speaker, "anna");
  EXPECT_EQ(read_samples(corpus[0], 16000), std::vector(whole.begin() + 800, whole.begin() + 4960));
  EXPECT_EQ(read_samples(corpus[1], 16000), std::vector(whole.begin() + 12000, whole.end()));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("is cut", "segments line 3")));
  EXPECT_EQ(read_at("d/wav.scp").fingerprint(), corpus.fingerprint());
  EXPECT_EQ(read_samples(read_at("d", {.sample_rate = 11025})[0], 11025).size(), 2867);
}

TEST_F(Kaldi, P6EveryMalformedLineIsNamedAndNoCommandIsRun) {
  write_clip("d/1.wav", 16000);
  folder_.write("d/wav.scp", fmt::format("rec 1.wav\npiped touch {} |\nrec 2.wav\n", (folder_ / "ran").string()));
  folder_.write("d/segments",
                "ok rec 0 1\nb rec 0\nc gone 0 1\nd rec x 1\ne rec 1 0.5\nf piped 0 1\ng rec 0 9\nh rec 0 1\n");
  folder_.write("d/text", "ok A\nb A\nc A\nd A\ne A\nf A\ng A\nstray A\n");
  folder_.write("d/reco2dur", "rec long\n");
  folder_.write("d/utt2spk", "ok\n");
  const Corpus corpus = read_at("d");
  EXPECT_EQ(corpus.size(), 1);
  EXPECT_THAT(skips(corpus),
              ElementsAre(Mentions("segments line 2", "3 fields"), Mentions("line 3", "\"gone\" is not in"),
                          Mentions("line 4", "\"x\""), Mentions("line 5", "ends at 0.5"),
                          Mentions("line 6", "wav.scp line 2", "touch", "never run"), Mentions("line 7", "lasts 1.000"),
                          Mentions("line 8", "no line in"), Mentions("wav.scp line 3", "repeats"),
                          Mentions("reco2dur line 1", "long"), Mentions("utt2spk line 1", "0 speakers")));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("text: 1 line not used", "line 8", "stray")));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "ran"));
  EXPECT_THAT(error_of([&] { read_at("."); }), Mentions("no wav.scp"));
}

TEST_F(Kaldi, TextIsOptionalOnlyWhenAskedFor) {
  write_clip("1.wav", 1600);
  folder_.write("wav.scp", "one 1.wav\n");
  folder_.write("rows.csv", "speaker;audio\nanna;1.wav\n");
  EXPECT_THAT(error_of([&] { read_at("."); }), Mentions("no transcripts"));
  EXPECT_EQ(read_at(".", {.needs_text = false}).size(), 1);
  const Corpus corpus = read_at("rows.csv", {.needs_text = false});
  ASSERT_EQ(corpus.size(), 1);
  EXPECT_EQ(corpus[0].speaker, "anna");
}

TEST_F(Kaldi, AnIndexOfFeaturesIsKnownByContentAndPreferredOnRequest) {
  copy_archive("d/x.ark");
  write_clip("d/1.wav", 1600);
  folder_.write("d/text", "a A\nb B\n");
  folder_.write("d/wav.scp", "a 1.wav\nb 1.wav\n");
  for (const char* name : {"d/list", "d/feats.scp"}) {
    folder_.write(name, "a x.ark:3[1:10]\nb x.ark:761\n");
    const Corpus corpus = read_at(name);
    EXPECT_THAT(corpus.durations(), ElementsAre(0.1, 0.06));
    EXPECT_EQ(read_ready_features(corpus[1]), golden_.read("plain.m2"));
  }
  EXPECT_FALSE(is_finished(read_at("d")[0], FeatureExtractor({})));
  EXPECT_TRUE(is_finished(read_at("d", {.prefers_features = true})[0], FeatureExtractor({})));
}

std::string entry(std::string_view id, std::string_view input,
                  std::string_view output = R"("text": "AB", "tokenid": "3 1")") {
  return fmt::format(R"("{}": {{"input": [{{{}}}], "output": [{{{}}}], "utt2spk": "s"}})", id, input, output);
}

TEST_F(Kaldi, P6EachBadEntryOfADataJsonIsNamedWithItsLine) {
  copy_archive("x.ark");
  const std::string entries[] = {
      entry("good", R"("feat": "x.ark:3", "shape": [37, 5], "more": {"feat": [null, 1.5, true]})"),
      entry("shape", R"("feat": "x.ark:761", "shape": [37, 5])"),
      entry("offset", R"("feat": "x.ark:5")"),
      entry("hdf", R"("feat": "x.h5:a", "filetype": "hdf5")"),
      entry("mute", R"("feat": "x.ark:3")", ""),
      entry("narrow", R"("feat": "x.ark:3[:,0:3]")"),
      entry("token", R"("feat": "x.ark:3")", R"("text": "A", "tokenid": "2 4")")};
  std::string text = "\xEF\xBB\xBF{\"utts\": {" + std::string(70000, '\n');
  for (const std::string& line : entries) text += line + ",\r\n";
  folder_.write("data.json", text + "\"bare\": 1}}");
  Corpus corpus = read_at("data.json");
  const FeatureExtractor features({.front_end = &kReadyFeatures, .normalize = Normalization::none, .feature_width = 5});
  const Labels labels =
      Labels::read_dictionary(folder_.write("units.txt", "<unk> 1\nA 2\nC 3\n"), LabelScheme::blank_unknown_end);
  skip_unreadable(corpus, features);
  skip_untrainable(corpus, features, labels, [](int, std::span<const int>) { return std::string(); });
  EXPECT_THAT(skips(corpus),
              ElementsAre(Mentions("\"shape\"", "data.json line 70002", "6 by 5"), Mentions("line 70003", "x.ark:5"),
                          Mentions("hdf5"), Mentions("no transcript"), Mentions("narrow", "x.ark", "width 4"),
                          Mentions("\"token\"", "id 4 is not in the dictionary"), Mentions("bare", "line 70008")));
  const Batch batch = load_batch({.corpus = corpus, .features = features, .labels = &labels}, std::vector<int64_t>{0});
  EXPECT_EQ(batch.features, golden_.read("plain.m1"));
  EXPECT_THAT(batch.targets, ElementsAre(3, 1));
  EXPECT_THAT(unknown_characters(corpus, labels), ElementsAre(testing::Field(&UnknownCharacter::code_point, U'B')));

  folder_.write("data.json", text);
  EXPECT_THAT(error_of([&] { read_at("data.json"); }), Mentions("data.json is not valid JSON", "line 70008"));
  folder_.write("data.json", "{\"a\": 1}\n{\"a\": 2}\n");
  EXPECT_THAT(error_of([&] { read_at("data.json"); }), Mentions("no \"utts\""));
}

TEST_F(Kaldi, TokenIdsAreCheckedAgainstTheDictionary) {
  copy_archive("x.ark");
  const auto with_output = [&](const std::string& id, const std::string& fields) {
    return entry(id, R"("feat": "x.ark:3")", R"("text": "A", )" + fields);
  };
  folder_.write("data.json", "{\"utts\": {" +
                                 with_output("good", R"("token": "A Z C", "tokenid": "2 1 3", "shape": [3, 5])") +
                                 ",\n" + with_output("size", R"("tokenid": "2", "shape": [1, 6])") + ",\n" +
                                 with_output("order", R"("token": "A C", "tokenid": "3 2")") + ",\n" +
                                 with_output("known", R"("token": "C", "tokenid": "1")") + ",\n" +
                                 with_output("count", R"("token": "A A", "tokenid": "2")") + "}}");
  const std::string units = folder_.write("units.txt", "<unk> 1\nA 2\nC 3\n");
  const FeatureExtractor features({.front_end = &kReadyFeatures, .normalize = Normalization::none, .feature_width = 5});
  for (const LabelScheme scheme : {LabelScheme::blank, LabelScheme::pad_start_end, LabelScheme::blank_unknown_end}) {
    Corpus corpus = read_at("data.json");
    skip_untrainable(corpus, features, Labels::read_dictionary(units, scheme),
                     [](int, std::span<const int>) { return std::string(); });
    EXPECT_THAT(skips(corpus), ElementsAre(Mentions("\"size\"", "data.json line 2", "4 tokens", "has 3", "--dict"),
                                           Mentions("\"order\"", "token \"A\"", "gives to \"C\""),
                                           Mentions("\"known\"", "<unk>"), Mentions("\"count\"", "2 tokens")));
  }
}

TEST_F(Kaldi, P5MeasuredStatisticsAreTheSumsOnAnyThreadCount) {
  std::string archive, index, text;
  double sum = 0;
  for (int i = 0; i < 30; ++i) {
    std::vector<float> values = hiss(3 * (i + 1), i);
    if (i == 7) values[1] = NAN;
    for (size_t at = 0; i != 7 && at < values.size(); at += 3) sum += values[at];
    index += fmt::format("u{} x.ark:{}\n", i, test::append_matrix(archive, "key", values, 3));
    text += fmt::format("u{} A\n", i);
  }
  folder_.write("x.ark", archive);
  folder_.write("feats.scp", index);
  folder_.write("text", text);
  const FeatureExtractor features({.front_end = &kReadyFeatures, .feature_width = 3});
  Corpus one = read_at("."), four = one;
  const Cmvn cmvn = measure_cmvn(one, features, 1);
  EXPECT_EQ(cmvn, measure_cmvn(four, features, 4));
  EXPECT_EQ(cmvn.count, 465 - 8);
  EXPECT_NEAR(cmvn.sums[0], sum, 1e-6);
  EXPECT_THAT(skips(four), ElementsAre(Mentions("\"u7\"", "x.ark", "not finite")));
}

TEST_F(Kaldi, ItemsMadeInMemoryKeepTheirTextsAndPositions) {
  Corpus corpus(8000);
  for (int i = 0; i < 3; ++i) {
    const std::string id = fmt::format("mixture {}", i);
    corpus.add({.id = id, .manifest = "simulated", .samples = 4000}, i == 1 ? "too quiet" : "");
  }
  EXPECT_EQ(corpus.seconds(), 1);
  EXPECT_EQ(corpus[1].position, 2);
  EXPECT_THAT(skips(corpus), ElementsAre("\"mixture 1\" (simulated): too quiet"));
}

}  // namespace
}  // namespace ds::data::kaldi_test
