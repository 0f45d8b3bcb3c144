// TensorBoard's files in a save folder, through dsengine-train.
#include "tests/tools/support/program_test.h"

namespace ds::test::event_files_test {
namespace {

namespace fs = std::filesystem;

class SaveFolderEvents : public ProgramTest {
 protected:
  std::vector<fs::path> events(const std::string& folder) const {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(dir / folder)) {
      if (entry.path().filename().string().starts_with("events.out.tfevents.") && entry.file_size() > 0)
        files.push_back(entry);
    }
    return files;
  }
};

TEST_F(SaveFolderEvents, ARunHasOneFileWhichTheRuleForOutputsCovers) {
  ASSERT_THAT(train("run", {"--max-steps", "2", "--val-manifest", val_csv}), EndedWith(0));
  ASSERT_THAT(train("run", {"--max-steps", "3", "--val-manifest", val_csv}), EndedWith(0, "resuming"));
  ASSERT_EQ(events("run").size(), 1);
  const fs::path file = events("run")[0];
  const std::string bytes = read_file(file);
  EXPECT_THAT(bytes, Mentions("brain.Event:2", "train/loss", "val/wer", "**Hypothesis:**"));

  EXPECT_THAT(train("run", {"--max-steps", "4", "--val-manifest", val_csv, "--model-path", file, "--overwrite"}),
              EndedWith(2, "--model-path", "--save-folder"));
  fs::create_directory(dir / "orphan");
  fs::copy(file, dir / "orphan");
  EXPECT_THAT(train("orphan", {"--max-steps", "1", "--overwrite"}), EndedWith(1, "holds a model or logs"));
  EXPECT_EQ(read_file(file), bytes);
  EXPECT_EQ(read_file(dir / "orphan" / file.filename()), bytes);
}

}  // namespace
}  // namespace ds::test::event_files_test
