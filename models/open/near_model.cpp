#include "models/open/near_model.h"

#include <vector>

#include "common/error.h"
#include "common/spelling.h"
#include "hub/known_models.h"

namespace ds {
namespace {

// Empty if the folder is not a run's.
std::filesystem::path best_model_of_run(const std::filesystem::path& folder) {
  const std::filesystem::path model = folder / "model.safetensors";
  std::error_code unreachable;
  const bool found = is_regular_file(folder / "run.json", unreachable) && exists(model, unreachable);
  return found ? model : std::filesystem::path();
}

}  // namespace

void suggest_near_model(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (const fs::path best = best_model_of_run(path); !best.empty())
    fail("{} is a run's folder; did you mean {}?", path.string(), best.string());
  if (fs::exists(path, unreachable) || unreachable) return;
  // A script that was written for another system looks for that system's file name in a run of ours.
  if (const fs::path best = best_model_of_run(path.parent_path()); !best.empty())
    fail("{} does not exist; that run's best model is {}", path.string(), best.string());
  std::vector<std::string> neighbours;
  for (const auto& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", unreachable))
    neighbours.push_back(entry.path().filename().string());
  const std::string near = nearest_spelling(path.filename().string(), neighbours);
  const std::string hint =
      near.empty() ? hub::suggest_model(path) : "; did you mean " + (path.parent_path() / near).string() + '?';
  if (!hint.empty()) fail("cannot open {}: No such file or directory{}", path.string(), hint);
}

}  // namespace ds
