#include "models/import/open_model.h"

#include "engine/infer/model_file.h"
#include "models/import/foreign_model.h"
#include "models/import/hugging_face.h"
#include "models/import/peers.h"
#include "models/registry.h"

namespace ds {

ForeignModel import_model(const std::string& location, const Settings& given) {
  return is_hugging_face(location) ? import_hugging_face(location) : import_peer(location, given);
}

std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options) {
  if (is_model_file(location)) return load_model(location, stream, make_architecture);
  return build_model(import_model(location, options.given), location, stream, options);
}

}  // namespace ds
