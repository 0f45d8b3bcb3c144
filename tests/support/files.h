// Files that tests read and write.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace ds::test {

// A committed file under tests/fixtures. $DSENGINE_FIXTURES moves that folder, as the GPU kit does.
std::filesystem::path fixture(std::string_view relative);

// A path in the optional reference collection (golden/ and data/), which is too large to commit. It is looked for in
// $DSENGINE_REFERENCE, and by default in a folder named "shared" beside the checkout.
std::filesystem::path reference(std::string_view relative);
bool reference_is_required();

// Leaves the test if the collection is absent: as a skip for users, as a failure in CI.
#define DS_REQUIRE_REFERENCE()                                                        \
  if (!std::filesystem::exists(::ds::test::reference("golden"))) {                    \
    if (::ds::test::reference_is_required()) FAIL() << "CI needs the reference data"; \
    GTEST_SKIP() << "no reference data; set DSENGINE_REFERENCE";                      \
  }

std::string read_file(const std::filesystem::path& path);

// A fresh folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  // Creates the file and its folders, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace ds::test
