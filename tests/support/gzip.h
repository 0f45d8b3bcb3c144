#pragma once

#include <string>
#include <string_view>

namespace ds::test {

std::string gzipped(std::string_view bytes);

}  // namespace ds::test
