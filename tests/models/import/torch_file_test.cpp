#include "models/import/pytorch/torch_file.h"

#include <cmath>
#include <numeric>

#include "common/random.h"
#include "engine/io/element_type.h"
#include "tests/models/import/pickling.h"
#include "tests/support/errors.h"

namespace ds::test::torch_file_test {
namespace {

using namespace std::string_literals;
using Floats = std::vector<float>;

// What Python writes for {"n": -300, "x": 0.5, "on": True, "s": ["é𝄞\n", "a"], "big": 2**70}.
TEST(Pickle, EveryProtocolGivesTheSameValues) {
  const std::vector<std::string> pickles = {
      "(dp0\nVn\np1\nI-300\nsVx\np2\nF0.5\nsVon\np3"
      "\nI01\nsVs\np4\n(lp5\nV\351\134U0001d11e\134u000a\n"
      "p6\naVa\np7\nasVbig\np8\nL118059162071741"
      "1303424L\ns."s,
      "\200\002}q\000(X\001\000\000\000nq\001J\324\376\377\377X\001\000\000\000xq\002G\077\340\000\000\000\000\000\000"
      "X\002\000\000\000onq\003\210X\001\000\000\000sq\004]q\005(X\007\000\000\000\303\251\360\235\204\236\nq\006"
      "X\001\000\000\000aq\007eX\003\000\000\000bigq\010\212\011\000\000\000\000\000\000\000\000@u."s,
      "\200\005\225H\000\000\000\000\000\000\000}\224("
      "\214\001n\224J\324\376\377\377\214\001x\224G\077\340\000\000\000\000\000\000"
      "\214\002on\224\210\214\001s\224]\224(\214\007\303\251\360\235\204\236\n\224\214\001a\224e\214\003big\224\212\011"
      "\000\000\000\000\000\000\000\000@u."s,
  };
  for (const std::string& bytes : pickles) {
    const Pickle pickle(bytes);
    const Pickled root = pickle.root();
    EXPECT_EQ(root["n"].integer(), -300);
    EXPECT_EQ(root["x"].setting(), "0.5");
    EXPECT_EQ(root["on"].setting(), "true");
    EXPECT_EQ(root["s"].item(0).text(), "é𝄞\n");
    EXPECT_EQ(root["s"].size(), 2);
    EXPECT_EQ(root["big"].kind(), PickledKind::huge_integer);
    EXPECT_FALSE(root["other"]["deeper"].item(3));
  }
}

TEST(Pickle, ACallIsOnlyRecorded) {
  const Pickle pickle(py::call("some.module\nfunction", {py::text("argument")}) + py::dict({{"field", "K\7"}}) + "b.");
  EXPECT_EQ(pickle.root().maker(), "some.module.function");
  EXPECT_EQ(pickle.root().arguments().item(0).text(), "argument");
  EXPECT_EQ(pickle.root()["field"].integer(), 7);
}

TEST(Pickle, Python2PassesAnOrderedDictItsEntries) {
  const std::string pairs = py::tuple({py::tuple({"U\1a", "K\1"}), py::tuple({"S'\\xc3\\xa9'\n", "L2L\n"})});
  const Pickle pickle(py::call("collections\nOrderedDict", {pairs}) + '.');
  EXPECT_EQ(pickle.root()["a"].integer(), 1);
  EXPECT_EQ(pickle.root()["é"].integer(), 2);
}

TEST(Pickle, CyclesAndDepthNeedNoRecursion) {
  const Pickle cycle("]q\0h\0a."s);
  EXPECT_EQ(cycle.root().item(0).item(0).item(0).size(), 1);
  const Pickle deep("N" + std::string(500'000, '\x85') + '.');
  EXPECT_EQ(deep.root().item(0).size(), 1);
}

TEST(Pickle, DamageIsNamedWithItsPlace) {
  const auto refusal = [](const std::string& bytes) { return error_of([&] { const Pickle pickle(bytes); }); };
  EXPECT_THAT(refusal("N\xff"), Mentions("byte 1", "0xff"));
  EXPECT_THAT(refusal("X\5\0\0\0ab"s), Mentions("cut short"));
  EXPECT_THAT(refusal("h\3."), Mentions("memo has no entry 3"));
  EXPECT_THAT(refusal("N(."), Mentions("stack is empty"));
  EXPECT_THAT(refusal("NNa."), Mentions("cannot hold"));
}

TEST(ElementType, EveryHalfIsExact) {
  std::vector<uint16_t> all(65536);
  std::iota(all.begin(), all.end(), 0);
  const Floats values = tensor_from_bytes({65536}, "F16", std::as_bytes(std::span(all))).floats();
  for (const int bits : all) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 31) {
      ASSERT_TRUE(fraction == 0 ? std::isinf(values[bits]) : std::isnan(values[bits]));
      continue;
    }
    const double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(values[bits], bits >> 15 ? -magnitude : magnitude) << bits;
  }
}

class TorchFiles : public ::testing::Test {
 protected:
  StoredTensors tensors_in(const std::string& bytes) const {
    std::filesystem::remove(dir / "a.pth");  // some file systems flush a file that is overwritten
    return read_tensors(dir.write("a.pth", bytes));
  }
  std::string refusal(const std::string& bytes) const {
    return error_of([&] {
      for (const auto& [name, tensor] : tensors_in(bytes)) tensor.fetch().floats();
    });
  }

  TempDir dir;
  const py::Storage six{"0", 6};
  const py::Storages storages = {{"0", py::bytes_of<float>({0, 1, 2, 3, 4, 5})}};
  const std::string whole = py::dict({{"w", py::tensor(six, 0, {2, 3}, {3, 1})}});
};

TEST_F(TorchFiles, ViewsOfOneStorageAreGatheredInEveryContainer) {
  const std::string object =
      py::dict({{"tail", py::tensor(six, 4, {2}, {1})},
                {"transposed", py::tensor(six, 0, {3, 2}, {1, 3})},
                {"column", py::call("torch._utils\n_rebuild_parameter", {py::tensor(six, 1, {2, 1}, {3, 0}), "\x88"})},
                {"scalar", py::tensor(six, 5, {}, {})},
                {"empty", py::tensor(six, 6, {0, 4}, {4, 1})},
                {"epoch", "K\3"}});
  for (const std::string& bytes :
       {py::legacy_file(object, storages), py::zip_file(object, storages), py::zip_file(object, storages, true)}) {
    const StoredTensors tensors = tensors_in(bytes);
    EXPECT_EQ(tensors.size(), 5);
    EXPECT_EQ(tensors.at("tail").fetch().floats(), (Floats{4, 5}));
    EXPECT_EQ(tensors.at("transposed").fetch().floats(), (Floats{0, 3, 1, 4, 2, 5}));
    EXPECT_EQ(tensors.at("column").fetch().floats(), (Floats{1, 4}));
    EXPECT_EQ(tensors.at("scalar").fetch().floats(), Floats{5});
    EXPECT_EQ(tensors.at("empty").fetch().floats(), Floats{});
  }
}

TEST_F(TorchFiles, OtherFloatingPointTypesAreConverted) {
  const auto pair_of = [&](const char* storage, const char* dtype, const std::string& bytes) {
    const Floats values =
        tensors_in(py::zip_file(py::dict({{"w", py::tensor({"0", 2, storage}, 0, {2}, {1})}}), {{"0", bytes}}))
            .at("w")
            .fetch()
            .floats();
    const std::string header =
        fmt::format(R"({{"w":{{"dtype":"{}","shape":[2],"data_offsets":[0,{}]}}}})", dtype, bytes.size());
    EXPECT_EQ(tensors_in(py::bytes_of<uint64_t>({header.size()}) + header + bytes).at("w").fetch().floats(), values);
    return values;
  };
  EXPECT_EQ(pair_of("HalfStorage", "F16", py::bytes_of<uint16_t>({0x3E00, 0xC000})), (Floats{1.5, -2}));
  EXPECT_EQ(pair_of("BFloat16Storage", "BF16", py::bytes_of<uint16_t>({0x3FC0, 0xC000})), (Floats{1.5, -2}));
  EXPECT_EQ(pair_of("DoubleStorage", "F64", py::bytes_of<double>({1.5, -2})), (Floats{1.5, -2}));
  EXPECT_THAT(error_of([&] { pair_of("LongStorage", "I64", py::bytes_of<int64_t>({1, 2})); }), Mentions("I64"));
}

TEST_F(TorchFiles, ATensorCannotLeaveItsStorage) {
  const auto of = [&](int64_t offset, const Shape& shape, const Shape& strides) {
    return refusal(py::legacy_file(py::dict({{"w", py::tensor(six, offset, shape, strides)}}), storages));
  };
  EXPECT_THAT(of(5, {2}, {1}), Mentions("a.pth", "tensor w", "outside its storage"));
  EXPECT_THAT(of(0, {3}, {int64_t{1} << 62}), Mentions("outside its storage"));
  EXPECT_THAT(of(5, {2}, {-1}), Mentions("not counts"));
  EXPECT_THAT(of(0, {2, 3}, {1}), Mentions("strides do not match"));
  EXPECT_THAT(refusal(py::zip_file(whole, {{"0", "four"}})), Mentions("storage 0", "wrong size"));
}

TEST_F(TorchFiles, F17EveryTruncationIsRefusedByName) {
  for (const std::string& bytes : {py::legacy_file(whole, storages), py::zip_file(whole, storages)}) {
    for (size_t size = 15; size < bytes.size(); size += 3)
      EXPECT_THAT(refusal(bytes.substr(0, size)), Mentions("a.pth", "cut short")) << size;
  }
}

TEST_F(TorchFiles, AFlippedBitInAZipIsFound) {
  std::string bytes = py::zip_file(whole, storages);
  bytes[bytes.find(storages.at("0")) + 5] ^= 1;
  EXPECT_THAT(refusal(bytes), Mentions("damaged", "CRC"));
}

TEST_F(TorchFiles, RandomDamageIsAnErrorOrHarmless) {
  Random random(RandomKey(3));
  const std::string sound = py::legacy_file(whole, storages);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string bytes = sound;
    bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.below(256));
    refused += refusal(bytes).find("a.pth") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(refused, 120);
}

}  // namespace
}  // namespace ds::test::torch_file_test
