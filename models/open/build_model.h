#pragma once

#include <memory>
#include <string>

#include "models/import/foreign_model.h"
#include "models/open/open_model.h"

namespace ds {

// Recognises the system and runs its importer. `given` is OpenOptions::given.
ForeignModel import_model(const std::string& location, const Settings& given);

// Throws, naming `location` and every missing, surplus or misshapen tensor, before it takes memory for any.
std::unique_ptr<Model> build_model(const ForeignModel& foreign, const std::string& location, Stream& stream,
                                   const OpenOptions& options);

}  // namespace ds
