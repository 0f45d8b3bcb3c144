#include "models/open/open_model.h"

#include <filesystem>
#include <utility>

#include "common/profile.h"
#include "engine/model/model_file.h"
#include "hub/hub.h"
#include "models/open/build_model.h"
#include "models/open/near_model.h"
#include "models/registry.h"

namespace ds {
namespace {

// A script that was written for another system looks for that system's file name in a run of ours.
void suggest_our_model(const std::filesystem::path& path) {
  const std::filesystem::path ours = path.parent_path() / "model.safetensors";
  std::error_code unreachable;
  if (!std::filesystem::exists(path, unreachable) &&
      std::filesystem::exists(path.parent_path() / "run.json", unreachable) &&
      std::filesystem::exists(ours, unreachable))
    fail("{} does not exist; that run's best model is {}", path.string(), ours.string());
}

}  // namespace

std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options) {
  const profile::Span span("load a model");
  stream.require(options.precision);
  const std::string path = hub::fetch(location, options.warn);
  suggest_our_model(path);
  suggest_near_model(path);
  if (!is_model_file(path)) {
    ForeignModel foreign = import_model(path, options.given);
    std::string lm_path = std::exchange(foreign.lm_path, "");
    std::unique_ptr<Model> model = build_model(foreign, location, stream, options);
    model->set_bundled_lm_path(std::move(lm_path));
    return model;
  }
  if (options.given.contains("model-conf") && options.warn) {
    options.warn(fmt::format("{} describes itself, so the sizes and features in {} are not used", location,
                             options.given.at("model-conf")));
  }
  return load_model(path, stream, make_architecture, options.precision);
}

}  // namespace ds
