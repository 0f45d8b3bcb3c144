#include "tools/serve/options.h"

#include <cstdlib>

#include "common/strings.h"
#include "common/text_file.h"

namespace ds::serve {

void ServeOptions::describe(OptionList& list) {
  list.group("Server");
  list.add("host", host, "The address to listen on; 0.0.0.0 lets other machines in");
  list.add("port", port, "0 takes a free one").within(0, 65535);
  list.add("token-file", token_file, "Demand the bearer token in this file; by default that of DSENGINE_TOKEN, if set");
  list.add("allow-origin", allowed_origins,
           "Other sites whose pages may use the server, such as https://app.example; * is any");
  list.add("allow-host", allowed_hosts,
           "Names that it answers to beside localhost, such as a reverse proxy's; * is any");
  list.group("Batches");
  list.add("batch-size", batch_size, "Most requests that a device works on at once").within(1, 1024);
  list.add("batch-seconds", batch_seconds,
           "Most seconds of audio in them; a longer recording takes turns with them, a batch of its pieces at a time")
      .at_least(0);
  list.group("Limits");
  list.add("max-queue", max_queue, "Most requests being uploaded, waiting or running; more get status 429")
      .within(1, 4096);
  list.add("max-streams", max_streams, "Most live streams; more get status 429").within(0, 4096);
  list.add("max-upload-mib", max_upload_mib, "Largest request body").within(0.001, 4096);
  list.add("max-seconds", max_seconds, "Longest recording").at_least(0.001);
  list.add("upload-timeout", upload_timeout,
           "Seconds in which a request must have arrived, and for which a live stream may be idle")
      .within(0.1, 1e6);
}

std::string ServeOptions::read_token() const {
  const char* variable = std::getenv("DSENGINE_TOKEN");
  if (token_file.empty() && variable == nullptr) return "";
  const std::string text = token_file.empty() ? variable : read_text_file(token_file);
  const std::string_view token = trim(text);
  // An empty one must not leave the server open.
  if (token.empty() || token.find_first_of(" \t\r\n") != std::string_view::npos)
    fail<UsageError>("{} must hold one word, the token", token_file.empty() ? "DSENGINE_TOKEN" : token_file);
  return std::string(token);
}

}  // namespace ds::serve
