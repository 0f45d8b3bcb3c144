#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/error.h"

namespace ds::test {
namespace fs = std::filesystem;
namespace {

fs::path folder_from(const char* variable, const fs::path& otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? fs::path(value) : otherwise;
}

}  // namespace

fs::path fixture(std::string_view relative) {
  return folder_from("DSENGINE_FIXTURES", fs::path(DS_SOURCE_DIR) / "tests/fixtures") / relative;
}

fs::path reference(std::string_view relative) {
  return folder_from("DSENGINE_REFERENCE", fs::path(DS_SOURCE_DIR).parent_path() / "shared") / relative;
}

bool reference_is_required() {
  const char* value = std::getenv("DSENGINE_REQUIRE_ALL");
  return value != nullptr && std::string_view(value) == "1";
}

std::string read_file(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) fail("cannot read {}", path.string());
  std::ostringstream bytes;
  bytes << in.rdbuf();
  return bytes.str();
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "dsengine-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create {}", pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempDir::write(std::string_view name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

}  // namespace ds::test
