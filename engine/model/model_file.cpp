#include "engine/model/model_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base64.h"
#include "common/profile.h"
#include "data/text/label_layout.h"
#include "engine/io/file_kind.h"
#include "engine/io/json.h"

namespace ds {
namespace {

using nlohmann::json;

constexpr const char* kFormatKey = "dsengine_format";
constexpr const char* kFormatVersion = "1";
constexpr const char* kChecksumKey = "checksum";

// A sum of hashes, one for each tensor and each item of metadata, so that their order does not matter.
class Checksum {
 public:
  explicit Checksum(const Metadata& metadata) {
    for (const auto& [key, text] : metadata) {
      if (key != kChecksumKey) add<char>(key, text);
    }
  }
  template <class T>
  void add(const std::string& name, std::span<const T> values) {
    sum_ += XXH3_64bits_withSeed(values.data(), values.size_bytes(), XXH3_64bits(name.data(), name.size()));
  }
  std::string text() const { return fmt::format("{:016x}", sum_); }

 private:
  uint64_t sum_ = 0;
};

const std::string& field(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail("\"{}\" is missing", key);
  return found->second;
}

template <class T>
T json_field(const Metadata& metadata, const std::string& key) {
  return parse_shallow_json(field(metadata, key), 2).get<T>();
}

// In the order of the enumerators.
constexpr std::array<std::string_view, 4> kUnitNames = {"characters", "dictionary", "subwords", "phones"};

// The first enumerator if the key is missing.
template <class Enum>
Enum named_field(const Metadata& metadata, const std::string& key, std::span<const std::string_view> names) {
  if (!metadata.contains(key)) return {};
  const auto found = std::find(names.begin(), names.end(), metadata.at(key));
  if (found == names.end()) fail("{} \"{:.40}\" is not known", key, metadata.at(key));
  return static_cast<Enum>(found - names.begin());
}

std::string roles_text(const data::Roles& roles) {
  std::map<std::string, int> ids;
  for (const auto& [name, role] : data::kRoleNames) {
    if (roles.*role >= 0) ids.emplace(name, roles.*role);
  }
  return json(ids).dump();
}

data::Roles stored_roles(const Metadata& metadata) {
  auto ids = json_field<std::map<std::string, int>>(metadata, "label_roles");
  data::Roles roles;
  for (const auto& [name, role] : data::kRoleNames) {
    const auto stored = ids.extract(std::string(name));
    roles.*role = stored ? stored.mapped() : -1;
  }
  if (!ids.empty()) fail("the role \"{:.40}\" is not known", ids.begin()->first);
  return roles;
}

// Replaces `label_scheme` and `blank` with the `label_roles` that they stand for.
void migrate_labels(Metadata& metadata) {
  if (!metadata.contains("labels") || metadata.contains("label_roles")) return;
  constexpr std::array<std::string_view, 3> kSchemeNames = {"blank", "pad-start-end", "blank-unknown-end"};
  data::LabelSpec spec = data::laid_out(json_field<std::vector<std::string>>(metadata, "labels"),
                                        named_field<LabelScheme>(metadata, "label_scheme", kSchemeNames),
                                        named_field<data::Units>(metadata, "label_units", kUnitNames));
  spec.roles.blank = json_field<int>(metadata, "blank");
  metadata["label_roles"] = roles_text(spec.roles);
  metadata.erase("label_scheme");
  metadata.erase("blank");
}

void store_labels(const data::LabelSpec& spec, Metadata& metadata) {
  metadata["labels"] = json(spec.symbols).dump();
  metadata["label_roles"] = roles_text(spec.roles);
  metadata["label_units"] = kUnitNames[static_cast<size_t>(spec.units)];
  if (!spec.tokenizer.empty()) metadata["tokenizer"] = to_base64(spec.tokenizer);
  if (!spec.counts.empty()) metadata["label_counts"] = json(spec.counts).dump();
  if (!spec.stand_ins.empty()) metadata["label_stand_ins"] = json(spec.stand_ins).dump();
  if (spec.text != data::TextRules()) metadata["text_options"] = json(settings_of(spec.text)).dump();
}

data::Labels stored_labels(Metadata metadata, const Architecture& architecture) {
  migrate_labels(metadata);
  data::LabelSpec spec{.symbols = json_field<std::vector<std::string>>(metadata, "labels"),
                       .roles = stored_roles(metadata),
                       .units = named_field<data::Units>(metadata, "label_units", kUnitNames)};
  if (!data::are_roles_of(spec.roles, architecture.label_scheme()))
    fail("the label_roles are not those of {}", architecture.name());
  if (spec.units == data::Units::subwords) spec.tokenizer = from_base64(field(metadata, "tokenizer"));
  if (metadata.contains("label_counts")) spec.counts = json_field<std::vector<int64_t>>(metadata, "label_counts");
  if (metadata.contains("label_stand_ins"))
    spec.stand_ins = json_field<std::map<int, std::string>>(metadata, "label_stand_ins");
  if (metadata.contains("text_options")) apply_settings(spec.text, json_field<Settings>(metadata, "text_options"));
  return data::Labels(std::move(spec));
}

void require_known_format(const SafetensorsFile& file) {
  const auto version = file.metadata().find(kFormatKey);
  if (version == file.metadata().end()) {
    fail("{} is a safetensors file but not a dsengine model: its metadata has no {}", file.path().string(), kFormatKey);
  }
  if (version->second != kFormatVersion) {
    fail<LaterFormat>("{} has model format {:.20}, but this dsengine reads format {}. Use a later release.",
                      file.path().string(), version->second, kFormatVersion);
  }
}

// An option that a file lacks keeps its default. So an option added later must default to the old behaviour.
std::unique_ptr<Model> declare_model(const SafetensorsFile& file, const ArchitectureFactory& make_architecture) {
  const Metadata& metadata = file.metadata();
  try {
    const std::unique_ptr<Architecture> architecture = make_architecture(field(metadata, "arch"));
    apply_settings(*architecture, json_field<Settings>(metadata, "arch_options"));
    data::FeatureOptions features;
    apply_settings(features, json_field<Settings>(metadata, "feature_options"));
    if (features.uses_cmvn()) features.cmvn = data::Cmvn::from_text(field(metadata, "cmvn"));
    std::optional<data::Labels> labels;
    if (architecture->job() == Job::recognition) labels = stored_labels(metadata, *architecture);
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
void require_same_tensors(const SafetensorsFile& file, const ParameterStore& parameters) {
  auto unused = file.entries();
  for (const Parameter& parameter : parameters.all()) {
    const Shape& stored = file.entry(parameter.name()).shape;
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
  Metadata metadata = {{kFormatKey, kFormatVersion},
                       {"arch", model.architecture_name()},
                       {"arch_options", json(model.architecture_settings()).dump()},
                       {"feature_options", json(settings_of(model.features().options())).dump()},
                       {"decode_options", json(model.decoding()).dump()}};
  if (model.features().options().uses_cmvn()) metadata["cmvn"] = model.features().options().cmvn.text();
  if (model.job() == Job::recognition) store_labels(model.labels().spec(), metadata);
  if (!model.scoring().empty()) metadata["scoring_options"] = json(model.scoring()).dump();
  if (model.longest_clip_seconds() > 0) metadata["longest_clip"] = json(model.longest_clip_seconds()).dump();
  return metadata;
}

}  // namespace

void save_model(const std::filesystem::path& path, const Model& model, Stream& stream, const TrainingExtras& extras) {
  const profile::Span span("save a model");
  Metadata metadata = metadata_of(model);
  metadata.insert(extras.metadata.begin(), extras.metadata.end());

  Checksum checksum(metadata);
  std::vector<std::vector<float>> values;
  std::vector<NamedTensor> tensors;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    const std::vector<float>& host = values.emplace_back(tensor.to_host(stream));
    if (!std::all_of(host.begin(), host.end(), [](float value) { return std::isfinite(value); })) {
      fail("{} was not written, because {} is no longer finite. Lower --lr or --max-norm.", path.string(), name);
    }
    checksum.add<float>(name, host);
    tensors.push_back({name, tensor.shape(), host});
  };
  for (const Parameter& parameter : model.parameters().all()) add(parameter.name(), parameter.var().value());
  for (const auto& [name, tensor] : extras.tensors) add(name, tensor);
  metadata[kChecksumKey] = checksum.text();
  write_safetensors(path, metadata, tensors);
}

void load_weights(const SafetensorsFile& file, Model& model, Stream& stream,
                  const std::map<std::string, Tensor>& extras) {
  require_known_format(file);
  require_same_tensors(file, model.parameters());
  Checksum checksum(file.metadata());
  const auto read = [&](const std::string& name) {
    std::vector<float> values = file.read(name);
    checksum.add<float>(name, values);
    return values;
  };
  model.parameters().load(stream, [&](const Parameter& parameter) { return read(parameter.name()); });
  for (const auto& [name, tensor] : extras) tensor.upload(stream, read(name));
  for (const auto& [name, entry] : file.entries()) {
    if (name.starts_with(kOptimizerPrefix) && !extras.contains(name)) read(name);
  }
  const auto stored = file.metadata().find(kChecksumKey);
  if (stored == file.metadata().end() || stored->second != checksum.text()) {
    fail("{} is damaged: its contents do not match its checksum", file.path().string());
  }
}

std::string model_checksum(const std::filesystem::path& path) {
  return field(SafetensorsFile(path).metadata(), kChecksumKey);
}

bool is_model_file(const std::filesystem::path& path) {
  std::error_code unreachable;
  return std::filesystem::is_regular_file(path, unreachable) && file_kind(File::open(path)) == FileKind::safetensors &&
         SafetensorsFile(path).metadata().contains(kFormatKey);
}

std::string model_checksum(const std::filesystem::path& path, const Model& model, Stream& stream) {
  if (is_model_file(path)) return model_checksum(path);
  Checksum checksum(metadata_of(model));
  for (const Parameter& parameter : model.parameters().all())
    checksum.add<float>(parameter.name(), parameter.var().value().to_host(stream));
  return checksum.text();
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path, Stream& stream,
                                  const ArchitectureFactory& make_architecture) {
  const SafetensorsFile file(path);
  require_known_format(file);
  std::unique_ptr<Model> model = declare_model(file, make_architecture);
  load_weights(file, *model, stream);
  return model;
}

}  // namespace ds
