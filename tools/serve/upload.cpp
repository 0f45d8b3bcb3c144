#include "tools/serve/upload.h"

#include <iterator>
#include <optional>

#include "common/strings.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/multipart.h"

namespace ds::serve {
namespace {

constexpr size_t kMostFields = 64;

// Leaves the file alone in `upload.audio`, which holds the whole form.
void unpack_form(const std::string& content_type, Upload& upload) {
  const auto parts = parts_of_form(content_type, upload.audio, kMostFields + 1);
  if (!parts) throw Refusal(400, "the upload is cut short, or is not a well-formed multipart form");
  if (parts->size() > kMostFields) throw Refusal(400, "the form has too many fields");
  std::optional<std::string_view> file;
  for (const FormPart& part : *parts) {
    if (part.name != "file") {
      upload.fields.emplace(part.name, part.content);
    } else if (std::exchange(file, part.content)) {
      throw Refusal(400, "the form has two files; send each in its own request");
    }
  }
  if (!file) throw Refusal(400, "the form has no field named \"file\"");
  upload.audio.erase(0, file->data() - upload.audio.data()).resize(file->size());
}

}  // namespace

std::string Upload::field(const std::string& name, const std::string& otherwise) const {
  const auto [first, end] = fields.equal_range(name);
  return first == end || std::prev(end)->second.empty() ? otherwise : std::prev(end)->second;
}

bool Upload::flag(const std::string& name) const {
  const std::string value = ascii_lower(field(name, "false"));
  if (value != "true" && value != "false" && value != "1" && value != "0")
    throw Refusal(400, fmt::format("{} must be true or false", name));
  return value == "true" || value == "1";
}

Upload read_upload(Exchange& exchange, const ServeOptions& options) {
  const Request& request = exchange.request();
  if (request.has("content-encoding") && request.header("content-encoding") != "identity")
    throw Refusal(415, "a request cannot have a Content-Encoding; send FLAC or Opus to save bytes");
  if (!request.has("content-length") && ascii_lower(request.header("transfer-encoding")) != "chunked")
    throw Refusal(411, "the request has no body; send an audio file");
  std::optional<std::string> body = exchange.read_body(options.max_upload_bytes(), options.upload_timeout);
  if (!body) throw Refusal(413, fmt::format("the upload is over the limit of {} MiB", options.max_upload_mib));
  Upload upload{.audio = std::move(*body), .fields = request.query};
  if (is_form(request.header("content-type"))) unpack_form(request.header("content-type"), upload);
  return upload;
}

}  // namespace ds::serve
