// Shards and mixtures, through the programs.
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "tests/support/scoped_variable.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::shard_programs_test {
namespace {

namespace fs = std::filesystem;

class ShardPrograms : public ProgramTest {
 protected:
  Finished pack(const std::string& manifest_path, const std::string& out, const Words& options = {}) const {
    return run(Words{built("bin/dsengine-data"), "pack", "--manifest", manifest_path, "--out", dir / out, "--shard-mib",
                     "0.02"} +
               options);
  }
  Finished tune_whisper(const std::string& folder, const Words& options) const {
    return run(Words{built("bin/dsengine-train"), "--finetune-from", fixture("whisper/model"), "--save-folder",
                     dir / folder, "--val-fraction", "0", "--max-steps", "1"} +
               options);
  }

  const ScopedVariable index{"DSENGINE_INDEX_FOLDER", (dir / "index").c_str()};
};

TEST_F(ShardPrograms, PackedShardsTrainAndScoreAsTheirManifestDoes) {
  ASSERT_THAT(pack(train_csv, "shards"), EndedWith(0));
  EXPECT_TRUE(fs::exists(dir / "shards/shard-000002.tar"));
  const Words options = {"--epochs", "2", "--augment", "--val-fraction", "0", "--normalize", "global"};
  ASSERT_THAT(train("loose", options), EndedWith(0));
  for (const char* folder : {"packed", "indexed"}) {
    ASSERT_THAT(train(folder, options + Words{"--train-manifest", dir / "shards"}), EndedWith(0));
    EXPECT_TRUE(read_file(model(folder)) == read_file(model("loose")));
  }
  EXPECT_EQ(scores(trained_model, dir / "shards/*.tar")["wer"], scores(trained_model, train_csv)["wer"]);
  EXPECT_THAT(run({built("bin/dsengine-data"), "check", "--strict", dir / "shards", train_csv}),
              EndedWith(1, "40 rows with shared audio"));
  ASSERT_THAT(run({built("bin/dsengine-data"), "lm", "--manifest", dir / "shards", "--out", dir / "a.arpa"}),
              EndedWith(0));
  ASSERT_THAT(run({built("bin/dsengine-data"), "lm", "--manifest", train_csv, "--out", dir / "b.arpa"}), EndedWith(0));
  EXPECT_EQ(read_file(dir / "a.arpa"), read_file(dir / "b.arpa"));
}

TEST_F(ShardPrograms, PackReplacesOnlyItsOwnShardsAndNeverItsInput) {
  ASSERT_THAT(pack(train_csv, "shards"), EndedWith(0));
  const std::string first = read_file(dir / "shards/shard-000000.tar");
  EXPECT_THAT(pack(val_csv, "shards"), EndedWith(2, "--overwrite"));
  EXPECT_THAT(pack(dir / "shards", "shards", {"--overwrite"}), EndedWith(2, "is an input"));
  ASSERT_THAT(pack(dir / "shards", "again", {"--threads", "3"}), EndedWith(0));
  EXPECT_TRUE(read_file(dir / "again/shard-000000.tar") == first);

  const std::string one = manifest("one.csv", clip("one.wav", tones_for("ab"), "ab") + "gone.wav,cd\n");
  EXPECT_THAT(pack(one, "shards", {"--overwrite", "--strict"}), EndedWith(1, "gone.wav"));
  EXPECT_TRUE(read_file(dir / "shards/shard-000000.tar") == first);
  ASSERT_THAT(pack(one, "shards", {"--overwrite"}), EndedWith(0, "skipped", "gone.wav"));
  EXPECT_EQ(std::distance(fs::directory_iterator(dir / "shards"), {}), 1);
  dir.write("shards/notes.txt", "mine");
  EXPECT_THAT(pack(one, "shards", {"--overwrite"}), EndedWith(1, "notes.txt"));
}

TEST_F(ShardPrograms, P1P5AMixtureInWindowsIsTheSameOnAnyRanksAndAfterAKill) {
  ASSERT_THAT(pack(train_csv, "shards"), EndedWith(0));
  const auto mixture = [&](const char* weights) {
    return Words{"--train-manifest",
                 dir / "shards",
                 val_csv,
                 "--train-weights",
                 weights,
                 "--shuffle-window",
                 "16",
                 "--batch-size",
                 "8",
                 "--epochs",
                 "3",
                 "--dropout",
                 "0.2",
                 "--augment",
                 "--micro-batches",
                 "2",
                 "--checkpoint-per-batch",
                 "1"};
  };
  const Words options = mixture("1,1");
  ASSERT_THAT(train("one", options), EndedWith(0, "uses of each in an epoch: 2"));
  ASSERT_EQ(metrics("one").size(), 30);
  ASSERT_THAT(train("few", options + Words{"--max-steps", "4"}), EndedWith(0));
  ASSERT_THAT(train("three", options + Words{"--max-steps", "4", "--devices", "cpu:0,cpu:1,cpu:2"}), EndedWith(0));
  expect_same_steps("three", "few", {8, 8, 8, 8});

  for (const size_t lines : {3, 14}) {
    Process process(train_command("killed", options));
    const fs::path log = dir / "killed/metrics.jsonl";
    while (process.running() && (!fs::exists(log) || std::cmp_less(std::ranges::count(read_file(log), '\n'), lines)))
      usleep(200);
    kill(process.pid(), SIGKILL);
    process.wait();
  }
  EXPECT_THAT(train("killed", mixture("1,2")), EndedWith(1, "train-weights"));
  fs::remove_all(dir / "index");
  ASSERT_THAT(train("killed", options), EndedWith(0));
  EXPECT_TRUE(read_file(model("killed")) == read_file(model("one")));
  EXPECT_THAT(train("bad", mixture("1")), EndedWith(2, "one for each of the 2 manifests"));
  EXPECT_THAT(train("bad", mixture("1,0")), EndedWith(2, "above 0"));
}

TEST_F(ShardPrograms, ASignalWhileTheDataIsIndexedEndsTheRunAtOnce) {
  const std::string endless = dir / "endless.csv";
  ASSERT_EQ(mkfifo(endless.c_str(), S_IRWXU), 0);
  Process process(train_command("run", {"--train-manifest", endless}));
  {
    const std::ofstream rows(endless);  // waits for the program to open it
    kill(process.pid(), SIGTERM);
  }
  EXPECT_THAT(process.wait(), EndedWith(128 + SIGTERM));
  EXPECT_THAT(train("run", {"--max-steps", "1"}), EndedWith(0));
}

TEST_F(ShardPrograms, WhisperLearnsEachRowInItsOwnLanguage) {
  clip("ab.wav", tones_for("ab"), "ab");
  clip("cd.wav", tones_for("cd"), "cd");
  const std::string first = manifest("first.csv", "ab.wav,ab\n"), second = manifest("second.csv", "cd.wav,cd\n");
  const auto with_column = [&](const char* one, const char* other) {
    return dir.write("both.csv", fmt::format("audio,text,locale\nab.wav,ab,{}\ncd.wav,cd,{}\n", one, other)).string();
  };
  int runs = 0;
  const auto loss_of = [&](const Words& options) {
    const std::string folder = std::to_string(++runs);
    EXPECT_THAT(tune_whisper(folder, Words{"--train-manifest"} + options), EndedWith(0));
    return metrics(folder).at(0)["loss"].get<double>();
  };
  // The two texts have as many tokens, so the loss of both is the mean of theirs.
  const double mean = (loss_of({first, "--language", "ja"}) + loss_of({second, "--language", "de"})) / 2;
  EXPECT_NEAR(loss_of({first, second, "--train-languages", "ja", "German"}), mean, 1e-5);
  EXPECT_NEAR(loss_of({with_column("jpn", "de-AT")}), mean, 1e-5);
  EXPECT_NEAR(loss_of({with_column("ja", "xx"), "--language", "de"}), mean, 1e-5);
  EXPECT_GT(std::abs(loss_of({first, second, "--language", "ja"}) - mean), 1e-3);

  EXPECT_THAT(tune_whisper("bad", {"--train-manifest", with_column("ja", "")}), EndedWith(2, "line 3", "no language"));
  EXPECT_THAT(tune_whisper("bad", {"--train-manifest", first, "--train-languages", "xx"}), EndedWith(2, "\"xx\""));
  EXPECT_THAT(train("other", {"--max-steps", "1", "--train-languages", "de"}), EndedWith(0, "no effect"));
}

}  // namespace
}  // namespace ds::test::shard_programs_test
