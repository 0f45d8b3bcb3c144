#include "engine/model/migration.h"

namespace ds {

void migrate_from_format_1(Metadata& metadata) {
  metadata["tensor_checksums"] = "{}";  // the checksum of the whole still covers them
}

}  // namespace ds
