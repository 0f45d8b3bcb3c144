// The variables that huggingface_hub reads, as it reads them.
#pragma once

#include <filesystem>
#include <string>

namespace ds::hub {

std::filesystem::path cache_folder();
// With no slash at its end.
std::string endpoint();
bool is_offline();
bool withholds_token();
// Empty if there is none to send.
std::string access_token();
int timeout_seconds();

}  // namespace ds::hub
