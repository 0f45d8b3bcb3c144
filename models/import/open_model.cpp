#include "models/import/open_model.h"

#include "engine/infer/model_file.h"
#include "models/import/foreign_model.h"
#include "models/import/hub/hub.h"
#include "models/import/hugging_face.h"
#include "models/import/peers.h"
#include "models/registry.h"

namespace ds {

ForeignModel import_model(const std::string& location, const Settings& given) {
  return is_hugging_face(location) ? import_hugging_face(location) : import_peer(location, given);
}

std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options) {
  const std::string path = hub::fetch(location, options.warn);
  if (is_model_file(path)) return load_model(path, stream, make_architecture);
  return build_model(import_model(path, options.given), location, stream, options);
}

}  // namespace ds
