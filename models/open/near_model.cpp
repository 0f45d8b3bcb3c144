#include "models/open/near_model.h"

#include <vector>

#include "common/error.h"
#include "common/spelling.h"
#include "hub/known_models.h"

namespace ds {
namespace {

bool is_run(const std::filesystem::path& folder) {
  std::error_code unreachable;
  return is_regular_file(folder / "run.json", unreachable);
}

// Throws if it has none yet.
std::string best_model_of_run(const std::filesystem::path& folder) {
  const std::filesystem::path model = folder / "model.safetensors";
  std::error_code unreachable;
  if (!exists(model, unreachable))
    fail("the run in {} has saved no model yet. Resume it, or name one of its checkpoints.",
         folder.empty() ? "." : folder.string());
  return model.string();
}

}  // namespace

void suggest_near_model(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code unreachable;
  if (is_run(path)) fail("{} is a run's folder; did you mean {}?", path.string(), best_model_of_run(path));
  if (fs::exists(path, unreachable) || unreachable) return;
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::vector<std::string> neighbours;
  for (const auto& entry : fs::directory_iterator(folder, unreachable))
    neighbours.push_back(entry.path().filename().string());
  const std::string near = nearest_spelling(path.filename().string(), neighbours);
  // A script that was written for another system looks for that system's file name in a run of ours.
  if (near.empty() && is_run(folder))
    fail("{} does not exist; that run's best model is {}", path.string(), best_model_of_run(path.parent_path()));
  const std::string hint =
      near.empty() ? hub::suggest_model(path) : "; did you mean " + (path.parent_path() / near).string() + '?';
  if (!hint.empty()) fail("cannot open {}: No such file or directory{}", path.string(), hint);
}

}  // namespace ds
