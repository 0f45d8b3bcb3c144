#include "common/outputs.h"

#include <fcntl.h>
#include <unistd.h>

#include <vector>

#include "common/file.h"
#include "common/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::outputs_test {
namespace {

namespace fs = std::filesystem;

class OutputRule : public ::testing::Test {
 protected:
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : fs::directory_iterator(dir.path())) found.push_back(entry.path().filename());
    return found;
  }
  static void replace(const fs::path& path, std::string_view bytes) {
    AtomicFile file(path);
    file.write(bytes);
    file.commit_unsynced();
  }

  TempDir dir;
};

// Each file has several names, and a command is made of random ones. What must happen follows from the files' numbers.
TEST_F(OutputRule, DependsOnTheFileAndNotOnItsName) {
  constexpr int kFiles = 4, kExisting = 2, kSpellings = 6;
  fs::create_directories(dir / "deep/down");
  fs::create_directory_symlink(dir.path(), dir / "deep/top");
  fs::create_directory_symlink("deep/down", dir / "shortcut");
  std::vector<std::vector<fs::path>> spellings;
  for (int file = 0; file < kFiles; ++file) {
    const std::string name = std::to_string(file);
    if (file < kExisting) fs::create_hard_link(dir.write(name, "kept"), dir / ("hard" + name));
    fs::create_symlink(name, dir / ("link" + name));
    fs::create_symlink("../link" + name, dir / "deep" / name);
    spellings.push_back({dir / name, fs::relative(dir.path()) / "." / name, dir / ("link" + name), dir / "deep" / name,
                         dir / "deep/top" / name, dir / "shortcut/../.." / name});
  }
  Random random(RandomKey(4));
  for (int round = 0; round < 400; ++round) {
    const bool overwrites = random.below(2) == 0, reads_first = random.below(2) == 0;
    const auto input = random.below(kExisting), first = random.below(kFiles), second = random.below(kFiles);
    const auto spelt = [&](int64_t file) { return spellings[file][random.below(kSpellings)]; };
    const fs::path read = random.below(3) == 0 ? dir / ("hard" + std::to_string(input)) : spelt(input);
    const fs::path one = spelt(first), other = spelt(second);
    SCOPED_TRACE(fmt::format("{} to {} and {}", read.string(), one.string(), other.string()));

    const outputs::Command command(overwrites);
    const auto approve = [&] {
      if (reads_first) File::open(read);
      outputs::add({.name = "--one", .path = one});
      outputs::add({.name = "--other", .path = other});
      outputs::check_all();
      if (!reads_first) read_small_file(read, 100);
      outputs::check(one);
      outputs::check(other);
    };
    if (first == second) {
      EXPECT_THAT(error_of(approve), Mentions("--one and --other would both write"));
    } else if ((first == input || second == input) && (reads_first || overwrites)) {
      EXPECT_THAT(error_of(approve), Mentions("is an input"));
    } else if (std::min(first, second) < kExisting && !overwrites) {
      EXPECT_THAT(error_of(approve), Mentions("exists", "--overwrite"));
    } else {
      EXPECT_NO_THROW(approve());
    }
  }
}

TEST_F(OutputRule, NoOutputLiesInAnother) {
  const outputs::Command command(true);
  outputs::add({.name = "--folder", .path = dir / "a/b/", .kind = outputs::Kind::folder});
  outputs::add({.name = "--beside", .path = dir / "a/b.txt"});
  for (const char* name : {"a", "a/b", "a/b/c/d", "a/b.txt/c"})
    EXPECT_THAT(error_of([&] { outputs::add({.name = "--file", .path = dir / name}); }), Mentions("both write"))
        << name;
  for (const char* name : {"--one", "--other"}) outputs::add({.name = name, .path = "/dev/null"});
  outputs::check_all();
}

TEST_F(OutputRule, AFileThatAppearsDuringTheWorkIsKept) {
  const outputs::Command command(false);
  outputs::add({.name = "--out", .path = dir / "new/out"});
  outputs::check_all();
  const fs::path path = dir.write("new/out", "from another job");
  EXPECT_THROW(outputs::write(path, "ours"), UsageError);
  EXPECT_EQ(read_file(path), "from another job");
}

TEST_F(OutputRule, AReplacedFileKeepsItsModeAndItsLinks) {
  for (const int mode : {0600, 0444, 0775}) {
    const fs::path file = dir.write(fmt::format("store/{}", mode), "old"), link = dir / std::to_string(mode);
    fs::permissions(file, fs::perms(mode));
    fs::create_symlink(file.lexically_relative(dir.path()), link);
    replace(link, "new");
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_EQ(read_file(file), "new");
    EXPECT_EQ(fs::status(file).permissions(), fs::perms(mode));
  }
  replace(dir / "fresh", "");
  EXPECT_EQ(fs::status(dir / "fresh").permissions(), fs::status(dir.write("plain", "")).permissions());
  fs::create_symlink("circle", dir / "circle");
  EXPECT_THAT(error_of([&] { replace(dir / "circle", ""); }), Mentions("go round"));
}

TEST_F(OutputRule, TemporaryFilesHarmNeitherUsersFilesNorEachOther) {
  const fs::path path = dir.write("out", "old"), mine = dir.write("out.partial", "mine");
  {
    AtomicFile finished(path), abandoned(path);
    finished.write("whole");
    abandoned.write("a longer half");
    EXPECT_EQ(read_file(path), "old");
    finished.commit_unsynced();
  }
  EXPECT_EQ(read_file(path), "whole");
  EXPECT_EQ(read_file(mine), "mine");
  EXPECT_THAT(names(), ::testing::UnorderedElementsAre("out", "out.partial"));
  EXPECT_NO_THROW(replace(dir / std::string(255, 'n'), ""));
}

TEST_F(OutputRule, ADescriptorThatLeadsToAFileIsAddedTo) {
  const fs::path log = dir.write("log", "earlier\n");
  const int descriptor = ::open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const std::string path = fmt::format("/dev/fd/{}", descriptor);
  const outputs::Command command(false);
  outputs::add({.name = "--out", .path = path});
  outputs::write(path, "later\n");
  File::open(log);
  EXPECT_THAT(error_of([&] { outputs::check(path); }), Mentions("is an input"));
  ::close(descriptor);
  EXPECT_EQ(read_file(log), "earlier\nlater\n");
}

}  // namespace
}  // namespace ds::test::outputs_test
