#include "data/manifests/paths.h"

#include <algorithm>
#include <cstdlib>

#include "data/audio/archive_place.h"
#include "data/kaldi/table.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

bool is_file_or_in_archive(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable) || fs::is_regular_file(archive_of(path.native()), unreachable);
}

}  // namespace

void BaseFolder::consider(const std::string& written) {
  if (is_certain() || written.empty() || written.starts_with('/') || written.starts_with("~/")) return;
  found_in_own_ = is_file_or_in_archive(resolve_path(written, own_));
  found_elsewhere_ = found_elsewhere_ || is_file_or_in_archive(resolve_path(written, {}));
}

void BaseFolder::consider_command(std::string_view command) {
  for (const std::string_view word : fields_of(command)) {
    found_elsewhere_ = true;
    if (word.find('.') != std::string_view::npos) consider(std::string(word));
  }
}

fs::path resolve_path(const std::string& written, const fs::path& base) {
  if (const char* home = written.starts_with("~/") ? std::getenv("HOME") : nullptr) return home + written.substr(1);
  if (written.find('\\') == std::string::npos || is_file_or_in_archive(base / written)) return base / written;
  std::string with_slashes = written;
  std::replace(with_slashes.begin(), with_slashes.end(), '\\', '/');
  return base / with_slashes;
}

std::string_view archive_of(std::string_view place) {
  if (place.ends_with(']')) place = place.substr(0, place.rfind('['));
  return split_offset(place).path;
}

}  // namespace ds::data
