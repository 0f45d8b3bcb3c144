#include "models/open/near_model.h"

#include <vector>

#include "common/error.h"
#include "common/spelling.h"
#include "hub/known_models.h"

namespace ds {

void suggest_near_model(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (fs::is_regular_file(path / "run.json", unreachable) && fs::exists(path / "model.safetensors", unreachable))
    fail("{} is a run's folder; did you mean {}?", path.string(), (path / "model.safetensors").string());
  if (fs::exists(path, unreachable) || unreachable) return;
  std::vector<std::string> neighbours;
  for (const auto& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", unreachable))
    neighbours.push_back(entry.path().filename().string());
  const std::string near = nearest_spelling(path.filename().string(), neighbours);
  const std::string hint =
      near.empty() ? hub::suggest_model(path) : "; did you mean " + (path.parent_path() / near).string() + '?';
  if (!hint.empty()) fail("cannot open {}: No such file or directory{}", path.string(), hint);
}

}  // namespace ds
