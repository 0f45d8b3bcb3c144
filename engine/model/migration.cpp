#include "engine/model/migration.h"

#include <array>

#include "data/text/label_layout.h"
#include "engine/model/fields.h"
#include "engine/model/stored_labels.h"

namespace ds {

void migrate_from_format_1(Metadata& metadata) {
  metadata["tensor_checksums"] = "{}";  // the checksum of the whole still covers them
  if (!metadata.contains("labels")) return;
  constexpr std::array<std::string_view, 3> kSchemeNames = {"blank", "pad-start-end", "blank-unknown-end"};
  data::LabelSpec spec =
      data::laid_out(json_field<std::vector<std::string>>(metadata, "labels"),
                     named_field<LabelScheme>(metadata, "label_scheme", kSchemeNames), stored_units(metadata));
  spec.roles.blank = json_field<int>(metadata, "blank");
  metadata["label_roles"] = roles_text(spec.roles);
  metadata.erase("label_scheme");
  metadata.erase("blank");
}

}  // namespace ds
