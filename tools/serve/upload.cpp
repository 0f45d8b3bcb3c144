#include "tools/serve/upload.h"

#include <charconv>
#include <iterator>
#include <optional>

#include "common/strings.h"
#include "tools/serve/refusal.h"

namespace ds::serve {
namespace {

constexpr size_t kMostFields = 64;

Refusal too_large(const ServeOptions& options) {
  return {413, fmt::format("the upload is over the limit of {} MiB", options.max_upload_mib)};
}

}  // namespace

std::string Upload::field(const std::string& name, const std::string& otherwise) const {
  const auto [first, end] = fields.equal_range(name);
  return first == end ? otherwise : std::prev(end)->second;
}

void check_upload_head(const httplib::Request& request, const ServeOptions& options) {
  if (const std::string encoding = request.get_header_value("Content-Encoding");
      !encoding.empty() && encoding != "identity")
    throw Refusal(415, "a request cannot have a Content-Encoding; send FLAC or Opus to save bytes");
  if (ascii_lower(request.get_header_value("Transfer-Encoding")) == "chunked") return;
  if (!request.has_header("Content-Length")) throw Refusal(411, "the request has no body; send an audio file");
  const std::string text = request.get_header_value("Content-Length");
  size_t length = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
  if (error == std::errc::invalid_argument || end != text.data() + text.size())
    throw Refusal(400, "the Content-Length is not a number");
  if (error != std::errc() || length > options.max_upload_bytes()) throw too_large(options);
}

Upload read_upload(const httplib::Request& request, const httplib::ContentReader& reader, Connection& connection,
                   const ServeOptions& options) {
  connection.allow_body(options.max_upload_bytes() + 1, options.upload_timeout);
  Upload upload{.fields = request.params};
  std::string* target = &upload.audio;
  bool has_file = false;
  std::optional<Refusal> problem;
  const auto begin_part = [&](const httplib::MultipartFormData& part) {
    if (part.name == "file" && has_file) problem.emplace(400, "the form has two files; send each in its own request");
    if (upload.fields.size() >= kMostFields) problem.emplace(400, "the form has too many fields");
    has_file = has_file || part.name == "file";
    target = part.name == "file" ? &upload.audio : &upload.fields.emplace(part.name, "")->second;
    return !problem;
  };
  const auto append = [&](const char* bytes, size_t count) {
    target->append(bytes, count);
    return true;
  };

  const bool is_form = request.is_multipart_form_data();
  if (!(is_form ? reader(begin_part, append) : reader(append))) {
    if (problem) throw Refusal(*problem);
    if (connection.ran_out_of_bytes()) throw too_large(options);
    if (connection.ran_out_of_time()) throw Refusal(408, "the upload stalled, or took too long");
    throw Refusal(400, "the upload is cut short, or is not a well-formed multipart form");
  }
  connection.set_in_step(true);
  if (is_form && !has_file) throw Refusal(400, "the form has no field named \"file\"");
  return upload;
}

}  // namespace ds::serve
