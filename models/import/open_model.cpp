#include "models/import/open_model.h"

#include "engine/infer/model_file.h"
#include "engine/io/pytorch/torch_file.h"
#include "models/import/foreign_model.h"
#include "models/import/hugging_face.h"
#include "models/registry.h"

namespace ds {

ForeignModel import_model(const std::string& location, const Settings& /*given*/) {
  if (is_hugging_face(location)) return import_hugging_face(location);
  fail("{} is not a dsengine model, and its {} tensors are not those of a system that can be imported", location,
       read_tensors(location).size());
}

std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options) {
  if (is_model_file(location)) return load_model(location, stream, make_architecture);
  return build_model(import_model(location, options.given), location, stream, options);
}

}  // namespace ds
