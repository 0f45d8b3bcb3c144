#pragma once

#include <string>
#include <string_view>

namespace ds {

// Such members, one after another, are a gzip file.
std::string gzip_member(std::string_view bytes);
// As zlib compresses them by default.
size_t compressed_size(std::string_view bytes);

}  // namespace ds
