#include <fstream>
#include <future>
#include <set>

#include "data/text/text_rules.h"
#include "tests/data/shard_helpers.h"

namespace ds::data::saved_index_test {
namespace {

namespace fs = std::filesystem;
using test::read_file;

class SavedRows : public WithShards {
 protected:
  fs::path write_three_shards() const {
    for (int i = 0; i < 3; ++i) write_tar(fmt::format("set/{}.tar", i), samples(10 * i, 10));
    let_files_settle();
    return folder_ / "set";
  }
  // Of three parts, the last of which alone uses last.wav and last.txt.
  fs::path write_large_manifest(const std::string& more = "") const {
    std::string rows = "id,audio,text\n";
    for (int i = 0; i < 9000; ++i) rows += fmt::format("row-{0},a.wav,Some Words That Are Said {0}\n", i);
    fs::path manifest = folder_.write("large.csv", rows + "last,last.wav,last.txt\n" + more);
    let_files_settle();
    return manifest;
  }
  std::vector<fs::path> saved(std::string_view ending) const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(index_.path())) {
      if (entry.path().string().ends_with(ending)) files.push_back(entry.path());
    }
    return files;
  }
  static void flip_byte(const fs::path& path, size_t at) {
    std::string bytes = read_file(path);
    bytes[at] ^= 1;
    std::ofstream(path, std::ios::binary) << bytes;
  }
};

TEST_F(SavedRows, ALaterRunReadsNoShardAndMakesNoPassOverTheRows) {
  const fs::path set = write_three_shards();
  const auto prepared = [&] {
    Corpus corpus = open(set);
    corpus.apply({.letter_case = TextCase::upper});
    corpus.skip_if({"screening"}, [](const Utterance& row) { return row.samples == 105 ? "odd" : ""; });
    const Corpus held = corpus.hold_out({.fraction = 0.2});
    return std::tuple(corpus.fingerprint(), held.content_fingerprint(), corpus.seconds(), std::string(corpus[0].text),
                      problems_of(corpus));
  };
  const auto first = prepared();
  EXPECT_EQ(work_["indexing shards"], 3);
  EXPECT_THAT(std::get<3>(first), Mentions("TEXT"));
  EXPECT_EQ(prepared(), first);
  EXPECT_THAT(work_, ElementsAre(std::pair("checking the index", 3)));
  EXPECT_THAT(warnings_, IsEmpty());
  EXPECT_EQ(std::distance(fs::directory_iterator(set), {}), 3);
}

TEST_F(SavedRows, OnlyAShardThatChangedIsReadAgainEvenIfItKeepsItsSizeAndTime) {
  const fs::path set = write_three_shards();
  const uint64_t before = open(set).fingerprint();
  const auto time = fs::last_write_time(set / "1.tar");
  flip_byte(set / "1.tar", read_file(set / "1.tar").find("text 12"));
  fs::last_write_time(set / "1.tar", time);
  write_tar("set/3.tar", samples(30, 1));
  let_files_settle();
  const Corpus corpus = open(set);
  EXPECT_EQ(work_["indexing shards"], 2);
  EXPECT_EQ(corpus[12].text, "uext 12");
  EXPECT_EQ(corpus.size(), 31);
  EXPECT_NE(corpus.fingerprint(), before);
  EXPECT_EQ(open(set / "{1..2}.tar").size(), 20);
  EXPECT_EQ(work_["indexing shards"], 0);
}

TEST_F(SavedRows, ALargeManifestFollowsItsRowsItsRecordingsAndItsTranscriptFiles) {
  write_clip("a.wav", 100);
  folder_.write("last.txt", "before");
  const fs::path manifest = write_large_manifest();
  EXPECT_THAT(problems_of(open(manifest)), ElementsAre(Mentions("last.wav does not exist")));
  EXPECT_THAT(problems_of(open(manifest)), ElementsAre(Mentions("last.wav does not exist")));
  EXPECT_EQ(work_["indexing rows"], 0);
  const auto first_bytes = fs::file_size(saved(".rows").at(0));

  write_clip("last.wav", 200);
  EXPECT_EQ(open(manifest)[9000].samples, 200);
  folder_.write("last.txt", "after");
  const Corpus retyped = open(manifest);
  EXPECT_EQ(retyped[9000].text, "after");
  EXPECT_EQ(open(write_large_manifest("more,a.wav,b\n")).size(), 9002);
  uintmax_t bytes = 0;
  for (const fs::path& volume : saved(".rows")) bytes += fs::file_size(volume);
  EXPECT_LT(bytes, 3 * first_bytes / 2) << "the first two parts are made only once";
  write_clip("a.wav", 300);
  EXPECT_EQ(open(manifest)[0].samples, 300);
  EXPECT_EQ(retyped[0].samples, 100);
}

TEST_F(SavedRows, AnyDamageIsNamedAndMended) {
  const fs::path set = write_three_shards();
  const uint64_t sound = open(set).fingerprint();
  const auto expect_mended = [&](int64_t shards_read) {
    EXPECT_EQ(open(set).fingerprint(), sound);
    EXPECT_THAT(warnings_, testing::Contains(Mentions(index_.path().string(), "damaged")));
    EXPECT_EQ(work_["indexing shards"], shards_read);
    EXPECT_EQ(open(set).fingerprint(), sound);
    EXPECT_THAT(warnings_, IsEmpty());
  };
  flip_byte(saved(".rows").at(0), 20);
  expect_mended(1);
  for (const fs::path& memo : saved(".memo")) flip_byte(memo, 0);
  expect_mended(0);
  for (const fs::path& memo : saved(".memo")) flip_byte(memo, 0);
  open(set);
  EXPECT_EQ(warnings_.size(), 1);
  for (const fs::path& volume : saved(".rows")) fs::resize_file(volume, 10);
  expect_mended(3);
  flip_byte(saved("directory").at(0), 9);
  expect_mended(3);
  EXPECT_EQ(saved(".rows").size(), 1);
}

TEST_F(SavedRows, WithNowhereToSaveItWarnsAndGivesTheSameRows) {
  const fs::path set = write_three_shards();
  const uint64_t sound = open(set).fingerprint();
  const test::ScopedVariable elsewhere("DSENGINE_INDEX_FOLDER", (folder_.write("file", "") / "index").c_str());
  EXPECT_EQ(open(set).fingerprint(), sound);
  EXPECT_THAT(warnings_, ElementsAre(Mentions("not saved", "cannot make the folder", "DSENGINE_INDEX_FOLDER")));
}

TEST_F(SavedRows, OfSeveralThatStartTogetherOneBuildsIt) {
  const fs::path set = write_three_shards();
  std::atomic<int> shards_read = 0;
  const auto count = [&](std::string_view work, int64_t, int64_t) { shards_read += work == "indexing shards" ? 1 : 0; };
  std::vector<std::future<uint64_t>> all(4);
  for (auto& one : all)
    one =
        std::async(std::launch::async, [&] { return Corpus::read({set}, {.progress = count}, warn()).fingerprint(); });
  std::set<uint64_t> distinct;
  for (auto& one : all) distinct.insert(one.get());
  EXPECT_EQ(distinct.size(), 1);
  EXPECT_EQ(shards_read, 3);
}

}  // namespace
}  // namespace ds::data::saved_index_test
