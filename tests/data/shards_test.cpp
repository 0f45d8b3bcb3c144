#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "common/path_pattern.h"
#include "common/resident_memory.h"
#include "data/corpus/read_ahead.h"
#include "data/corpus/shared_audio.h"
#include "data/shards/blocks.h"
#include "tests/data/shard_helpers.h"
#include "tests/support/gzip.h"

namespace ds::data::shards_test {
namespace {

namespace fs = std::filesystem;
using test::fixture;
using test::read_file;
using Shards = WithShards;

#define DS_REQUIRE_PARQUET()                                         \
  if (dlopen("libdsengine_parquet.so", RTLD_NOW) == nullptr) {       \
    if (test::reference_is_required()) FAIL() << "CI needs Parquet"; \
    GTEST_SKIP() << "Apache Arrow was not found";                    \
  }

std::vector<std::string> described(const Corpus& corpus) {
  std::vector<std::string> all;
  for (const Utterance& row : corpus)
    all.push_back(fmt::format("{}|{}|{}|{}", row.text, row.speaker, row.language, read_samples(row, 16000).size()));
  return all;
}

const auto kThreeTones = ElementsAre("ab, c|anna|nl|1600", "d|ben|en|800", "e a|anna|de|2400");

void expect_four_utterances(const Corpus& corpus) {
  EXPECT_THAT(corpus.skipped(), IsEmpty());
  ASSERT_THAT(corpus.texts(), ElementsAre("k, e a n e.", "m, a c a l u s o.", "enter, 8 1 9 6.", "stop."));
  EXPECT_NEAR(corpus.seconds(), 9.1, 1e-9);
  const fs::path clip = test::reference("data/formats/corpora/audiofolder/train/an159-mjes-b.flac");
  EXPECT_LT(max_difference(read_samples(corpus[3], 16000), read_audio(clip, 16000)), 1e-4);
}

TEST_F(Shards, EveryLayoutGivesItsFourUtterancesHoweverItIsNamed) {
  DS_REQUIRE_REFERENCE();
  for (const char* name :
       {"webdataset", "webdataset/shard-000000.tar", "webdataset/shard-{000000..000000}.tar", "nemo-tarred",
        "nemo-tarred/tarred_audio_manifest.json", "nemo-tarred/audio__OP_0..0_CL_.tar", "lhotse-shar", "lhotse-shar/*",
        "lhotse-shar/cuts.000000.jsonl.gz", "audiofolder", "audiofolder/train"}) {
    SCOPED_TRACE(name);
    expect_four_utterances(open(test::reference("data/formats/corpora") / name));
    EXPECT_THAT(warnings_, IsEmpty());
  }
  DS_REQUIRE_PARQUET();
  expect_four_utterances(open(test::reference("data/formats/corpora/parquet")));
}

TEST_F(Shards, ReadsWhatWebDatasetAndLhotseWrite) {
  const Corpus gzipped = open(fixture("shards/webdataset.tar.gz"));
  EXPECT_THAT(described(gzipped), kThreeTones);
  EXPECT_EQ(gzipped[0].id, "één");
  const Corpus shar = open(fixture("shards/shar"));
  EXPECT_THAT(described(shar), kThreeTones);
  EXPECT_EQ(shar[1].id, "two.b");
}

TEST_F(Shards, ReadsParquetAndNamesItsGapsAndItsDamage) {
  DS_REQUIRE_PARQUET();
  const Corpus whole = open(fixture("shards/datasets.parquet"));
  EXPECT_THAT(described(whole), kThreeTones);
  EXPECT_EQ(whole[2].id, "three");

  const Corpus gaps = open(fixture("shards/gaps.parquet"));
  EXPECT_THAT(described(gaps), ElementsAre("a|||1600"));
  EXPECT_THAT(problems_of(gaps),
              ElementsAre(Mentions("\"8\"", "line 2", "neither"), Mentions("\"9\"", "text is null")));

  const std::string bytes = read_file(fixture("shards/datasets.parquet"));
  folder_.write("set/a.parquet", bytes.substr(0, bytes.size() / 2));
  folder_.write("set/b.parquet", bytes);
  const Corpus cut = open(folder_ / "set");
  EXPECT_THAT(described(cut), kThreeTones);
  EXPECT_THAT(problems_of(cut), ElementsAre(Mentions("a.parquet", "whole shard is lost", "cut short")));
}

TEST_F(Shards, WhatUnpacksWithoutEndIsRefusedInLittleMemory) {
  const size_t before = resident_memory().peak;
  std::string header = read_file(write_tar("one.tar", {{"a.wav", ""}})).substr(0, 512);
  header.replace(124, 11, "77777777777").replace(148, 8, 8, ' ');
  header.replace(148, 7, fmt::format("{:06o} ", std::accumulate(header.begin(), header.end(), 0)));
  EXPECT_THAT(problems_of(open(folder_.write("big.tar.gz", test::gzipped(header + std::string(1 << 20, 0))))),
              ElementsAre(Mentions("unpacks to over 64 MiB")));
  EXPECT_THAT(problems_of(open(folder_.write("big.tar", header))), ElementsAre(Mentions("cut short, inside a.wav")));
  DS_REQUIRE_PARQUET();
  EXPECT_THAT(problems_of(open(fixture("shards/bomb.parquet"))), ElementsAre(Mentions("unpacks to over 64 MiB")));
  EXPECT_LT(resident_memory().peak - before, size_t{256} << 20);
}

// While it lasts, the process can map only so many bytes more.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t spare_bytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit cap{pages * getpagesize() + spare_bytes, before_.rlim_max};
    setrlimit(RLIMIT_AS, &cap);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

  // An emulator ignores it.
  bool holds() const {
    rlimit now{};
    return getrlimit(RLIMIT_AS, &now) == 0 && now.rlim_cur != before_.rlim_cur;
  }

 private:
  rlimit before_{};
};

// Reading ahead has a thread of its own, where an exception would end the process.
TEST_F(Shards, ALackOfMemoryIsLeftToWhoeverLoadsTheRow) {
  const Members members = {
      {"a.wav", wav_bytes(hiss(400'000, 0))}, {"a.txt", "a"}, {"large.wav", std::string(70 << 20, 0)}};
  const Corpus corpus = open(folder_.write("a.tar.gz", test::gzipped(read_file(write_tar("a.tar", members)))));
  ASSERT_EQ(corpus.size(), 1);
  // The copy's block is not among those that are kept.
  fs::copy_file(folder_ / "a.tar.gz", folder_ / "copy.tar.gz");
  const Member member = corpus[0].member.value_or(Member());
  const std::shared_ptr<Block> block = Block::of((folder_ / "copy.tar.gz").string(), member);
  const MemoryCap cap(32 << 20);
  if (!cap.holds()) return;
  EXPECT_NO_THROW(block->unpack());
  EXPECT_THROW(block->bytes_of(member), std::bad_alloc);
}

TEST_F(Shards, ACutAnywhereIsNamedAndTheRowsBeforeItAreUsed) {
  const std::string whole = read_file(write_tar("whole.tar", samples(0, 3)));
  constexpr size_t kSampleBytes = 2048, kEnd = 3 * kSampleBytes;
  for (size_t size = 0; size <= kEnd; size += 128) {
    const Corpus corpus = open(folder_.write("cut.tar", whole.substr(0, size)));
    ASSERT_FALSE(corpus.skipped().empty()) << size;
    EXPECT_THAT(corpus.skipped().back().message(), Mentions("cut.tar", "lost")) << size;
    EXPECT_GE(corpus.size(), size / kSampleBytes);
    for (int i = 0; i < corpus.size(); ++i) {
      EXPECT_EQ(corpus[i].text, fmt::format("text {}", i));
      EXPECT_EQ(read_samples(corpus[i], 16000), hiss(100 + i, i));
    }
  }
}

TEST_F(Shards, EachBadSampleIsNamedAndNoMemberIsWrittenToDisk) {
  const std::string wav = wav_bytes(hiss(100, 0));
  write_tar("set/deep/a.tar", {{"../up.txt", "\xEF\xBB\xBFup\r\n"},
                               {"mute.wav", wav},
                               {"._up.wav", "junk"},
                               {"deaf.txt", "a"},
                               {"noise.wav", "junk"},
                               {"noise.txt", "b"},
                               {"torn.wav", wav},
                               {"torn.json", "{"},
                               {"../up.clean.wav", wav},
                               {"wide.wav", wav},
                               {"wide.txt", std::string("\xFF\xFEw\0", 4)}});
  const Corpus corpus = open(folder_ / "set/deep/{a,gone}.tar");
  EXPECT_THAT(corpus.texts(), ElementsAre("up", "w"));
  EXPECT_THAT(problems_of(corpus),
              ElementsAre(Mentions("\"mute\"", "a.tar", "has no text"), Mentions("noise.wav"),
                          Mentions("torn.json", "not valid JSON"), Mentions("\"deaf\"", "no recording"),
                          Mentions("gone.tar", "does not exist")));
  for (const fs::path& root : {folder_.path(), index_.path()}) {
    for (const auto& entry : fs::recursive_directory_iterator(root)) EXPECT_NE(entry.path().stem(), "up");
  }
}

TEST_F(Shards, NemosSegmentsAndMissingShardsAreFoundByItsManifest) {
  write_tar("nemo/audio_0.tar", {{"_a.wav", wav_bytes(hiss(32000, 0))}, {"_idle.wav", wav_bytes(hiss(100, 0))}});
  const std::string own =
      R"({"audio_filepath": "_a.flac", "offset": 0, "duration": 1, "text": "one", "shard_id": 0})"
      "\n"
      R"({"audio_filepath": "_a-sub1.flac", "offset": 1.5, "duration": 0.5, "text": "two", "lang": "de", "shard_id": 0})"
      "\n";
  folder_.write("nemo/tarred_audio_manifest.json",
                own + R"({"audio_filepath": "_b.wav", "text": "three", "shard_id": 1})");
  for (const bool has_own_manifest : {false, true}) {
    if (has_own_manifest) folder_.write("nemo/sharded_manifests/manifest_0.json", own);
    const Corpus corpus = open(folder_ / "nemo");
    EXPECT_THAT(described(corpus), ElementsAre("one|||16000", "two||de|8000"));
    EXPECT_THAT(problems_of(corpus), ElementsAre(Mentions("line 3", "audio_1.tar does not exist")));
    EXPECT_THAT(warnings_, ElementsAre(Mentions("no row gives a text for 1 recording", "_idle.wav")));
  }
  EXPECT_EQ(open(folder_ / "nemo/sharded_manifests/manifest_{0..0}.json").size(), 2);
}

TEST_F(Shards, ListsThatASpreadsheetOrPandasSavedAreStillFound) {
  write_clip("sheet/a.wav", 100);
  folder_.write("sheet/metadata.csv", "File Name,Transcription\na.wav,one\n");
  EXPECT_THAT(open(folder_ / "sheet").texts(), ElementsAre("one"));
  write_tar("nemo/audio_10.tar", {{"_a.wav", wav_bytes(hiss(100, 0))}});
  folder_.write("nemo/tarred_audio_manifest.json", R"({"audio_filepath": "_a.wav", "text": "two", "shard_id": 10.0})");
  EXPECT_THAT(open(folder_ / "nemo").texts(), ElementsAre("two"));
}

TEST_F(Shards, AFolderOfSeveralSplitsIsRefusedAndOneWithTranscriptsIsReadAsSuch) {
  write_tar("all/train-00.tar", samples(0, 2));
  write_tar("all/test/00.tar", samples(2, 1));
  EXPECT_THAT(error_of([&] { open(folder_ / "all"); }), Mentions("several splits", "train-00.tar", "test/00.tar"));
  EXPECT_EQ(open(folder_ / "all/train*").size(), 2);
  write_clip("all/a.wav", 100);
  folder_.write("all/a.txt", "loose");
  EXPECT_THAT(open(folder_ / "all").texts(), ElementsAre("loose"));
}

TEST_F(Shards, KeysThatRepeatAcrossShardsGiveDistinctIdsAndShareAudioByContent) {
  const Corpus corpus = open(std::vector{write_tar("a.tar", samples(0, 2)), write_tar("b.tar", samples(1, 2))});
  EXPECT_THAT(warnings_, IsEmpty());
  std::vector<std::string_view> ids;
  for (const Utterance& row : corpus) ids.push_back(row.id);
  EXPECT_THAT(ids, ElementsAre("0", "a/1", "b/1", "2"));
  folder_.write("copy.wav", wav_bytes(hiss(102, 2)));
  const std::vector<SharedAudio> shared =
      find_shared_audio(open(folder_.write("val.csv", "audio,text\ncopy.wav,a")), corpus);
  ASSERT_EQ(shared.size(), 1);
  EXPECT_EQ(shared[0].other_index, 3);
}

TEST_F(Shards, NeighbouringMembersAreReadAheadAsOneStretch) {
  const Corpus corpus = open(std::vector{write_tar("a.tar", samples(0, 200)), write_tar("b.tar", samples(200, 1))});
  const auto stretches = ReadAhead::stretches_of(corpus, {200, 199, 3, 0, 1});
  ASSERT_EQ(stretches.size(), 3);
  EXPECT_EQ(stretches[0].bytes.offset, corpus[0].member.value_or(Member()).offset);
  const Member last = corpus[3].member.value_or(Member());
  EXPECT_EQ(stretches[0].bytes.offset + stretches[0].bytes.bytes, last.offset + last.bytes);
  EXPECT_EQ(stretches[2].shard, corpus[200].audio);
}

TEST_F(Shards, PatternsExpandAsInAShell) {
  EXPECT_THAT(expand_pattern("{a,b}-{09..10}_OP_9..10_CL_"),
              ElementsAre("a-099", "a-0910", "a-109", "a-1010", "b-099", "b-0910", "b-109", "b-1010"));
  const fs::path odd = folder_.write("x[1]{0..1}.csv", "");
  EXPECT_THAT(expand_pattern(odd), ElementsAre(odd));
  EXPECT_THAT(error_of([&] { expand_pattern(folder_ / "*.tar"); }), Mentions("matches no file"));
  EXPECT_THAT(error_of([] { expand_pattern("{0..9999}{0..9999}"); }), Mentions("limit"));
  EXPECT_THAT(error_of([] { expand_pattern("{5..1}"); }), Mentions("must rise"));
}

}  // namespace
}  // namespace ds::data::shards_test
