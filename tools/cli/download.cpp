#include "tools/cli/download.h"

#include <cstdlib>

#include "common/outputs.h"
#include "hub/hub.h"
#include "tools/cli/console.h"

namespace ds::cli {

std::string fetch_model(const std::string& location) {
  const bool shows_bar = std::getenv("HF_HUB_DISABLE_PROGRESS_BARS") == nullptr;
  std::string current;
  const auto show = [&](const std::string& file, uint64_t done, uint64_t size) {
    constexpr uint64_t kCells = 30;
    const std::string megabytes = size > 0 ? fmt::format(" ({:.1f} MB)", static_cast<double>(size) / 1e6) : "";
    if (file != current) note(fmt::format("downloading {} of {}{}", current = file, location, megabytes));
    if (!shows_bar) return;
    if (size == 0) return show_status(fmt::format("{} MB", done / 1000000));
    show_status(done == size
                    ? ""
                    : fmt::format("[{:<{}}] {}%", std::string(kCells * done / size, '='), kCells, 100 * done / size));
  };
  std::string path = hub::fetch(location, warn, show);
  outputs::note_input(path);
  outputs::note_input_folder(path);
  return path;
}

void require_local_output(std::string_view option, const std::string& path, std::string_view advice) {
  if (!hub::is_hub_name(path)) return;
  fail<UsageError>("{} says where to write, and {} names a model on the hub. {}", option, path, advice);
}

}  // namespace ds::cli
