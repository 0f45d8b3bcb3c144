#include "engine/model/stored_labels.h"

#include <array>

#include "common/base64.h"
#include "data/text/label_layout.h"
#include "engine/model/fields.h"

namespace ds {
namespace {

using nlohmann::json;

// In the order of the enumerators.
constexpr std::array<std::string_view, 5> kUnitNames = {"characters", "dictionary", "subwords", "phones", "bytes"};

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

}  // namespace

std::string roles_text(const data::Roles& roles) {
  std::map<std::string, int> ids;
  for (const auto& [name, role] : data::kRoleNames) {
    if (roles.*role >= 0) ids.emplace(name, roles.*role);
  }
  return json(ids).dump();
}

data::Units stored_units(const Metadata& metadata) {
  return named_field<data::Units>(metadata, "label_units", kUnitNames);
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

data::Labels stored_labels(const Metadata& metadata, const Architecture& architecture) {
  data::LabelSpec spec{.symbols = json_field<std::vector<std::string>>(metadata, "labels"),
                       .roles = stored_roles(metadata),
                       .units = stored_units(metadata)};
  if (!data::are_roles_of(spec.roles, architecture.label_scheme()))
    fail("the label_roles are not those of {}", architecture.name());
  if (spec.units == data::Units::subwords || spec.units == data::Units::bytes)
    spec.tokenizer = from_base64(field(metadata, "tokenizer"));
  if (metadata.contains("label_counts")) spec.counts = json_field<std::vector<int64_t>>(metadata, "label_counts");
  if (metadata.contains("label_stand_ins"))
    spec.stand_ins = json_field<std::map<int, std::string>>(metadata, "label_stand_ins");
  if (metadata.contains("text_options")) apply_settings(spec.text, json_field<Settings>(metadata, "text_options"));
  return data::Labels(std::move(spec));
}

}  // namespace ds
