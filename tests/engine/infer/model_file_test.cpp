#include "engine/model/model_file.h"

#include <cmath>

#include "common/resident_memory.h"
#include "engine/infer/recognize.h"
#include "engine/io/safetensors.h"
#include "models/registry.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/stored.h"

namespace ds::test::model_file_test {
namespace {

namespace fs = std::filesystem;

class ModelFile : public ::testing::Test {
 protected:
  std::unique_ptr<Model> load(const fs::path& path, Precision precision = Precision::fp32) {
    return load_model(path, *stream, make_architecture, precision);
  }

  // With 19 million weights it is mapped.
  std::unique_ptr<Model> conformer(int layers, int width) const {
    const auto architecture = make_architecture("conformer");
    apply_settings(*architecture, {{"num-hidden-layers", std::to_string(layers)},
                                   {"hidden-size", std::to_string(width)},
                                   {"intermediate-size", std::to_string(4 * width)},
                                   {"subsampling-conv-channels", "8"}});
    const std::string_view alphabet = "AB C";
    data::FeatureOptions features;
    apply_settings(features, {{"features", "nemo-mel"}});
    return std::make_unique<Model>(*architecture, features,
                                   data::Labels::from_texts({&alphabet, 1}, architecture->label_scheme()));
  }

  std::vector<float> output_of(const Model& model) {
    data::Batch batch{.frames = {40}, .features = std::vector<float>(size_t{40} * model.features().width())};
    for (size_t i = 0; i < batch.features.size(); ++i) batch.features[i] = std::sin(static_cast<float>(i));
    Context ctx = model.context(*stream, Mode::inference);
    return model.forward(ctx, batch, nullptr).ctc_log_probs.value().to_host(*stream);
  }

  std::string refusal(const std::string& bytes) {
    return error_of([&] { load(dir.write("bad.safetensors", bytes)); });
  }

  // The stored model with one change to its header, whose length stays the same.
  std::string edited(const std::string& from, const std::string& to) const {
    std::string bytes = stored;
    return bytes.replace(bytes.find(from), from.size(), to);
  }

  static std::string with_header(const std::string& header) {
    const uint64_t size = header.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + header;
  }

  TempDir dir;
  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  const fs::path format1 = fixture("models/format1.safetensors");
  const std::string stored = read_file(format1);
};

TEST_F(ModelFile, SavingWhatWasLoadedLosesNothing) {
  save_model(dir / "again.safetensors", *load(format1), *stream);
  const SafetensorsFile before(format1), after(dir / "again.safetensors");
  ASSERT_EQ(after.entries().size(), before.entries().size());
  for (const auto& [name, entry] : before.entries()) EXPECT_EQ(after.read(name), before.read(name)) << name;
  const std::unique_ptr<Model> first = load(format1), second = load(after.path());
  EXPECT_EQ(second->architecture_settings(), first->architecture_settings());
  EXPECT_EQ(settings_of(second->features().options()), settings_of(first->features().options()));
  EXPECT_EQ(second->labels().symbols(), first->labels().symbols());
}

// dsengine-convert --precision int8 made the one of the other.
TEST_F(ModelFile, AStoredFileOfFormat2GivesWhatItsSourceGives) {
  const auto model = load(fixture("models/format2-rotated.safetensors"), Precision::int8);
  EXPECT_EQ(model->labels().symbols(), load(format1)->labels().symbols());
  EXPECT_EQ(model->labels().blank(), load(format1)->labels().blank());
  EXPECT_THAT(output_of(*model),
              ::testing::Pointwise(::testing::FloatNear(1e-3F), output_of(*load(format1, Precision::int8))));
}

TEST_F(ModelFile, AStoredFileOfFormat2WithNoRotationHasItsSourcesWeightsToHalfAStep) {
  const auto model = load(fixture("models/format2.safetensors")), source = load(format1);
  auto twin = source->parameters().all().begin();
  for (const Parameter& parameter : model->parameters().all()) {
    const std::vector<float> exact = twin++->stored(*stream).fetch().floats();
    const float largest = std::abs(std::ranges::max(exact, {}, [](float value) { return std::abs(value); }));
    EXPECT_THAT(parameter.stored(*stream).fetch().floats(),
                ::testing::Pointwise(::testing::FloatNear(largest / 253), exact));
  }
}

TEST_F(ModelFile, AFileInFewerBitsGivesWhatThatPrecisionGivesFromFp32) {
  const auto model = conformer(1, 132);  // rows of 528 have two scales
  model->parameters().initialise(*stream, RandomKey(1));
  save_model(dir / "wide.safetensors", *model, *stream);
  for (const Precision precision : {Precision::bf16, Precision::fp16, Precision::int8}) {
    SCOPED_TRACE(name_of(precision));
    const fs::path narrow = dir / "narrow.safetensors", again = dir / "again.safetensors";
    save_model(narrow, *model, *stream, {.matrix_type = weight_type(precision)});
    EXPECT_LT(fs::file_size(narrow),
              fs::file_size(dir / "wide.safetensors") * (size_of(weight_type(precision)) + 0.25) / 4);
    EXPECT_EQ(output_of(*load(narrow, precision)), output_of(*load(dir / "wide.safetensors", precision)));
    EXPECT_NE(output_of(*load(narrow)), output_of(*model));
    EXPECT_THAT(output_of(*load(narrow)), ::testing::Pointwise(::testing::FloatNear(0.05F), output_of(*model)));

    save_model(again, *load(narrow), *stream);
    EXPECT_EQ(read_file(again), read_file(narrow)) << "tensors keep their stored type";
    save_model(again, *load(dir / "wide.safetensors", precision), *stream);
    EXPECT_EQ(read_file(again), read_file(dir / "wide.safetensors")) << "the precision of a run rounds no file";
  }
}

TEST_F(ModelFile, ALargeModelIsReadWhereItLiesAndNoticesWritesToItsFile) {
  const fs::path path = dir / "large.safetensors";
  const auto original = conformer(3, 512);
  original->parameters().initialise(*stream, RandomKey(1));
  save_model(path, *original, *stream);
  const std::vector<float> expected = output_of(*original);

  const size_t before = resident_memory().anonymous;
  const auto model = load(path);
  EXPECT_EQ(output_of(*model), expected);
  EXPECT_GT(model->parameters().mapped_bytes(), 0.98 * fs::file_size(path));
  EXPECT_LT(resident_memory().anonymous, before + fs::file_size(path) / 4);

  fs::create_hard_link(path, dir / "same");
  save_model(path, *load(format1), *stream);
  EXPECT_EQ(output_of(*model), expected) << "a file that is replaced by renaming stays as it was";
  dir.write("same", "cut short");
  EXPECT_THAT(error_of([&] { output_of(*model); }), Mentions("large.safetensors", "written to"));
}

TEST_F(ModelFile, FrozenWeightsMayStayInABaseFile) {
  const auto model = conformer(2, 32);
  model->parameters().freeze([](const Parameter& p) { return p.name().starts_with("encoder"); });
  model->parameters().initialise(*stream, RandomKey(1));
  save_model(dir / "base.safetensors", *model, *stream);
  model->parameters().overwrite(*stream,
                                from_floats([](const Parameter& p) { return p.initial_values(RandomKey(2)); }));
  const CheckedFile base(dir / "base.safetensors");
  const fs::path part = dir / "part.safetensors";
  save_model(part, *model, *stream, {.base = &base});
  EXPECT_FALSE(SafetensorsFile(part).entries().contains("encoder.layers.0.feed_forward1.linear1.weight"));
  EXPECT_EQ(output_of(*load(part)), output_of(*model));

  model->parameters().initialise(*stream, RandomKey(3));
  save_model(base.path(), *model, *stream);
  EXPECT_THAT(error_of([&] { load(part); }), Mentions("part.safetensors", "base.safetensors", "another model"));
  fs::remove(base.path());
  EXPECT_THAT(error_of([&] { load(part); }), Mentions("base.safetensors", "missing"));
}

TEST_F(ModelFile, DamageToAnyTensorIsFoundAndNamed) {
  save_model(dir / "sound.safetensors", *load(format1), *stream, {.matrix_type = DType::i8});
  const SafetensorsFile sound(dir / "sound.safetensors");
  for (const auto& [name, entry] : sound.entries()) {
    std::string bytes = read_file(sound.path());
    bytes[entry.offset] ^= 1;
    EXPECT_THAT(refusal(bytes), Mentions("damaged", name));
  }
}

TEST_F(ModelFile, EveryTruncationIsRefusedByName) {
  EXPECT_THAT(refusal(""), Mentions("bad.safetensors", "empty"));
  for (size_t size = 9; size < stored.size(); size += 1 + size / 3) {
    EXPECT_THAT(refusal(stored.substr(0, size)), Mentions("bad.safetensors", "cut short")) << size;
  }
  EXPECT_THAT(refusal(stored.substr(0, stored.size() - 1)), Mentions("cut short"));
}

TEST_F(ModelFile, ForeignFilesAreRecognised) {
  EXPECT_THAT(refusal("audio,text\na.wav,hello\n"), Mentions("bad.safetensors", "not a safetensors file"));
  EXPECT_THAT(refusal("PK\x03\x04 and so on"), Mentions("PyTorch checkpoint"));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1\n"), Mentions("git lfs pull"));
  EXPECT_THAT(refusal(with_header("{}")), Mentions("not a dsengine model"));
  EXPECT_THAT(error_of([&] { load(dir.path()); }), Mentions("is a folder"));
  EXPECT_THAT(error_of([&] { load(dir / "absent"); }), Mentions("absent", "No such file"));
}

TEST_F(ModelFile, HeadersThatLieAreRefusedBeforeMemoryIsTaken) {
  EXPECT_THAT(refusal(edited(R"("dsengine_format":"1")", R"("dsengine_format":"9")")),
              Mentions("format 9", "later release"));
  EXPECT_THAT(refusal(edited("deepspeech2", "deepspeech9")), Mentions("bad.safetensors", "deepspeech9"));
  EXPECT_THAT(refusal(edited(R"(hidden-size\":\"16)", R"(hidden-size\":\"99)")), Mentions("weight_ih_l0", "needs"));
  EXPECT_THAT(refusal(with_header(R"({"a":{"dtype":"F32","shape":[4611686018427387904,4],"data_offsets":[0,0]}})")),
              Mentions("damaged header"));
  EXPECT_THAT(refusal(with_header(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[-4,0]}})")),
              Mentions("damaged header"));
  EXPECT_THAT(refusal(with_header("{\"a\":" + std::string(100000, '['))), Mentions("nested too deeply"));
  EXPECT_EQ(stream->memory_use().peak_in_use, 0);
}

TEST_F(ModelFile, AFlippedWeightBitIsFound) {
  std::string bytes = stored;
  bytes[bytes.size() - 100] ^= 1;
  EXPECT_THAT(refusal(bytes), Mentions("damaged", "checksum"));
}

TEST_F(ModelFile, RandomDamageToTheHeaderIsAnErrorOrHarmless) {
  Random random(RandomKey(5));
  const auto header_end = static_cast<int64_t>(stored.rfind("}}"));
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = stored;
    bytes[random.below(std::min<int64_t>(header_end, 3000))] = static_cast<char>(random.below(256));
    refused += refusal(bytes).find("bad.safetensors") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(refused, 270);
}

TEST_F(ModelFile, P6WeightsThatAreNotFiniteLeaveTheOldFileWhole) {
  const fs::path path = dir.write("model.safetensors", stored);
  const std::unique_ptr<Model> model = load(path);
  model->parameters().load(
      *stream, from_floats([](const Parameter& p) { return std::vector<float>(element_count(p.shape()), NAN); }));
  EXPECT_THAT(error_of([&] { save_model(path, *model, *stream); }), Mentions("was not written", "finite"));
  EXPECT_EQ(read_file(path), stored);
}

}  // namespace
}  // namespace ds::test::model_file_test
