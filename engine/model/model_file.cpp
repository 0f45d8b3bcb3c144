#include "engine/model/model_file.h"

#include <algorithm>
#include <set>

#include "common/profile.h"
#include "engine/model/fields.h"
#include "engine/model/stored_labels.h"

namespace ds {
namespace {

using nlohmann::json;

constexpr const char* kAdaptersKey = "adapters";

// An option that a file lacks keeps its default. So an option added later must default to the old behaviour.
std::unique_ptr<Model> declare_model(const CheckedFile& file, const ArchitectureFactory& make_architecture) {
  const Metadata& metadata = file.metadata();
  try {
    const std::unique_ptr<Architecture> architecture = make_architecture(field(metadata, "arch"));
    apply_settings(*architecture, json_field<Settings>(metadata, "arch_options"));
    data::FeatureOptions features;
    apply_settings(features, json_field<Settings>(metadata, "feature_options"));
    if (features.uses_cmvn()) features.cmvn = data::Cmvn::from_text(field(metadata, "cmvn"));
    std::optional<data::Labels> labels;
    const bool is_bare_encoder = architecture->is_pretrained_bare() && !metadata.contains("labels");
    if (architecture->takes_labels() && !is_bare_encoder) labels = stored_labels(metadata, *architecture);
    Settings decoding =
        metadata.contains("decode_options") ? json_field<Settings>(metadata, "decode_options") : Settings();
    auto model = std::make_unique<Model>(*architecture, features, std::move(labels), std::move(decoding));
    if (metadata.contains("longest_clip"))
      model->set_longest_clip_seconds(json_field<double>(metadata, "longest_clip"));
    if (metadata.contains("scoring_options")) model->set_scoring(json_field<Settings>(metadata, "scoring_options"));
    return model;
  } catch (const std::exception& error) {
    fail("{} has metadata that this dsengine cannot use: {:.300}", file.path().string(), error.what());
  }
}

// Runs before any memory is taken, so that a file cannot claim a larger model than it holds.
void require_same_tensors(const CheckedFile& file, StoredTensors unused, const ParameterStore& parameters) {
  for (const Parameter& parameter : parameters.all()) {
    if (!unused.contains(parameter.name())) {
      if (parameter.frozen() && file.tensor_checksums().contains(parameter.name())) continue;
      fail("{} has no tensor named {}", file.path().string(), parameter.name());
    }
    const Shape& stored = unused.at(parameter.name()).shape;
    if (stored != parameter.shape()) {
      fail("{}: tensor {} is {}, but the model that the file describes needs {}", file.path().string(),
           parameter.name(), to_string(stored), to_string(parameter.shape()));
    }
    unused.erase(parameter.name());
  }
  std::erase_if(unused, [](const auto& entry) { return entry.first.starts_with(kOptimizerPrefix); });
  if (!unused.empty())
    fail("{}: tensor {} has no place in the model that the file describes", file.path().string(),
         unused.begin()->first);
}

Metadata metadata_of(const Model& model) {
  Metadata metadata = {{"arch", model.architecture_name()},
                       {"arch_options", json(model.architecture_settings()).dump()},
                       {"feature_options", json(settings_of(model.features().options())).dump()},
                       {"decode_options", json(model.decoding()).dump()}};
  if (model.features().options().uses_cmvn()) metadata["cmvn"] = model.features().options().cmvn.text();
  if (model.has_labels()) store_labels(model.labels().spec(), metadata);
  if (const AdapterOptions& adapters = model.adapters(); adapters.rank > 0) {
    const bool others = std::ranges::any_of(model.parameters().all(),
                                            [](const Parameter& p) { return !p.frozen() && !is_adapter(p.name()); });
    metadata[kAdaptersKey] = json{
        {"rank", adapters.rank},
        {"alpha", adapters.alpha},
        {"base", adapters.base},
        {"with_other_weights",
         others}}.dump();
  }
  if (!model.scoring().empty()) metadata["scoring_options"] = json(model.scoring()).dump();
  if (model.longest_clip_seconds() > 0) metadata["longest_clip"] = json(model.longest_clip_seconds()).dump();
  return metadata;
}

// Vectors and thin matrices, such as a depthwise convolution's filters, would lose precision and save next to nothing.
bool is_worth_narrowing(const Parameter& parameter) {
  constexpr int64_t kShortestSide = 32;
  const Shape& shape = parameter.shape();
  return parameter.is_linear() || (shape.size() == 2 && std::min(shape[0], shape[1]) >= kShortestSide);
}

std::vector<NamedTensor> tensors_of(const Model& model, Stream& stream, std::optional<DType> matrix_type) {
  std::vector<NamedTensor> tensors;
  for (const Parameter& parameter : model.parameters().all()) {
    const DType asked_for = is_worth_narrowing(parameter) ? matrix_type.value_or(DType::f32) : DType::f32;
    tensors.push_back({parameter.name(), parameter.stored(stream), matrix_type ? asked_for : parameter.stored_type()});
  }
  return tensors;
}

}  // namespace

void save_model(const std::filesystem::path& path, const Model& model, Stream& stream, const SaveOptions& options) {
  const profile::Span span("save a model");
  model.parameters().require_files_unchanged();
  Metadata metadata = metadata_of(model);
  metadata.insert(options.more_metadata.begin(), options.more_metadata.end());
  std::vector<NamedTensor> tensors = tensors_of(model, stream, options.matrix_type);
  tensors.insert(tensors.end(), options.more_tensors.begin(), options.more_tensors.end());
  std::set<std::string> frozen;
  for (const Parameter& parameter : model.parameters().all()) {
    if (parameter.role() == Parameter::Role::weight && parameter.frozen()) frozen.insert(parameter.name());
  }
  write_checked_file(path, std::move(metadata), std::move(tensors), options.base,
                     [&](const std::string& name) { return frozen.contains(name); });
}

std::string model_checksum(const std::filesystem::path& path, const Model& model, Stream& stream) {
  if (is_model_file(path)) return CheckedFile(path).checksum();
  return checksum_of(metadata_of(model), tensors_of(model, stream, std::nullopt));
}

AdapterOptions stored_adapters(const CheckedFile& file) try {
  if (!file.metadata().contains(kAdaptersKey)) return {};
  const auto stored = json_field<json>(file.metadata(), kAdaptersKey);
  return {stored.at("rank"), stored.at("alpha"), stored.at("base"), stored.at("with_other_weights")};
} catch (const std::exception& error) {
  fail("{} has metadata that this dsengine cannot use: {:.300}", file.path().string(), error.what());
}

void verify_file_of(const Model& model, const CheckedFile& file) {
  require_same_tensors(file, file.tensors(), model.parameters());
  file.verify();
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path, Stream& stream,
                                  const ArchitectureFactory& make_architecture, Precision precision) {
  const CheckedFile file(path);
  std::unique_ptr<Model> model = declare_model(file, make_architecture);
  StoredTensors tensors = file.tensors();
  tensors.merge(file.borrowed_tensors());
  if (const AdapterOptions adapters = stored_adapters(file); adapters.rank > 0) {
    drop_prefix(tensors, kOptimizerPrefix);
    merge_adapters(tensors, [&](const std::string& /*layer*/, int64_t /*rank*/) { return adapters.scale(); });
  }
  require_same_tensors(file, tensors, model->parameters());
  file.verify();
  model->parameters().load(
      stream, [&](const Parameter& parameter) { return tensors.at(parameter.name()); }, precision);
  return model;
}

}  // namespace ds
