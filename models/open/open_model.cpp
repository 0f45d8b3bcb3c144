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

std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options) {
  const profile::Span span("load a model");
  stream.require(options.precision);
  const std::string path = hub::fetch(location, options.warn);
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
