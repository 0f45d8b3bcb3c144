#include "engine/model/model_file.h"

#include <cmath>

#include "engine/infer/recognize.h"
#include "engine/io/safetensors.h"
#include "models/registry.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::model_file_test {
namespace {

namespace fs = std::filesystem;

class ModelFile : public ::testing::Test {
 protected:
  std::unique_ptr<Model> load(const fs::path& path) { return load_model(path, *stream, make_architecture); }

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
  model->parameters().load(*stream,
                           [](const Parameter& p) { return std::vector<float>(element_count(p.shape()), NAN); });
  EXPECT_THAT(error_of([&] { save_model(path, *model, *stream); }), Mentions("was not written", "finite"));
  EXPECT_EQ(read_file(path), stored);
}

}  // namespace
}  // namespace ds::test::model_file_test
