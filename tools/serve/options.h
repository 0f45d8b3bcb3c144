#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds::serve {

struct ServeOptions {
  std::string host = "127.0.0.1";
  int port = 8888;
  std::string token_file;
  std::vector<std::string> allowed_origins, allowed_hosts;
  int batch_size = 16;
  double batch_seconds = 120;
  int max_queue = 64, max_streams = 64;
  double max_upload_mib = 64;
  double max_seconds = 1800;
  double upload_timeout = 120;

  void describe(OptionList& list);
  size_t max_upload_bytes() const { return static_cast<size_t>(max_upload_mib * (1 << 20)); }
  // From --token-file or else the environment; empty if there is none.
  std::string read_token() const;
};

}  // namespace ds::serve
