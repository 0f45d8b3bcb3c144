#include "tools/serve/service.h"

#include <algorithm>
#include <array>
#include <memory>

#include "common/stopwatch.h"
#include "common/strings.h"
#include "tools/cli/console.h"
#include "tools/serve/refusal.h"

namespace ds::serve {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kPage =
#include "serve_page.html.inc"
    ;
constexpr std::array<std::string_view, 3> kLookUps = {"/", "/health", "/metrics"};
constexpr int kClientLeft = 499;  // nginx's, which also takes a half-closed connection for that

bool is_look_up(const std::string& path) { return std::count(kLookUps.begin(), kLookUps.end(), path) > 0; }

// Its time does not tell how much of a guess was right.
bool is_token(std::string_view guess, std::string_view token) {
  unsigned difference = guess.size() == token.size() ? 0 : 1;
  for (size_t i = 0; i < guess.size(); ++i)
    difference |= static_cast<unsigned char>(guess[i] ^ token[i % token.size()]);
  return difference == 0;
}

void send_answer(Response& response, int status, const Answer& answer) {
  response.status = status;
  response.set_content(answer.body, answer.content_type);
}

int http_status_of(ds_status status) {
  switch (status) {
    case DS_BAD_AUDIO: return 400;
    case DS_TOO_LONG: return 413;
    case DS_OUT_OF_MEMORY: return 503;
    default: return 500;
  }
}

// Turns what `action` throws into the response. Returns whether it threw.
bool refuses(const Request& request, Response& response, const std::function<void()>& action) try {
  action();
  return false;
} catch (const std::exception& error) {
  int status = 500;
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) status = refusal->status();
  if (const auto* failure = dynamic_cast<const dsengine::Error*>(&error)) status = http_status_of(failure->status());
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) status = 503;
  if (status == 500) cli::warn(fmt::format("a request for {} failed: {}", request.path, error.what()));
  if (status == 429 || status == 503) response.set_header("Retry-After", "1");
  if (status == 401) response.set_header("WWW-Authenticate", "Bearer");
  if (status == 405) response.set_header("Allow", is_look_up(request.path) ? "GET, HEAD" : "POST");
  send_answer(response, status, error_answer(request.path, status, error.what()));
  return true;
}

Refusal queue_is_full() { return {429, "the server's queue is full; try again shortly"}; }

}  // namespace

auto Service::upload_route(const std::string& path) -> const Route* {
  static constexpr std::array<Route, 3> kRoutes = {
      {{"/transcribe", Work::transcribe, plan_transcribe},
       {"/v1/audio/transcriptions", Work::transcribe, plan_openai_transcription},
       {"/diarize", Work::diarize, plan_diarize}}};
  const auto* found =
      std::find_if(kRoutes.begin(), kRoutes.end(), [&](const Route& route) { return path == route.path; });
  return found == kRoutes.end() ? nullptr : found;
}

Service::Service(HttpServer& server, const std::vector<cli::Replica>& replicas, const ServeOptions& options,
                 std::string token, SitePolicy sites)
    : server_(server),
      options_(options),
      token_(std::move(token)),
      sites_(std::move(sites)),
      transcribes_(replicas[0].model.can(DS_CAN_TRANSCRIBE)),
      diarizes_(replicas[0].model.can(DS_CAN_DIARIZE) || replicas[0].session.diarizer),
      batcher_(replicas, options, metrics_) {
  using Handling = httplib::Server::HandlerResponse;
  server.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  server.set_expect_100_continue_handler([this](const Request& request, Response& response) {
    if (!refuses(request, response, [&] { admit(request); })) return 100;
    sites_.add_cors_headers(request, response);
    return response.status;
  });
  // The library would read the whole body of a request before finding that no route wants it.
  server.set_pre_routing_handler([this](const Request& request, Response& response) {
    const bool has_body = request.has_header("Transfer-Encoding") || request.has_header("Content-Length");
    HttpServer::connection().set_in_step(!has_body);
    sites_.add_cors_headers(request, response);
    if (refuses(request, response, [&] { admit(request); })) return Handling::Handled;
    if (is_preflight(request)) {
      response.status = 204;
      return Handling::Handled;
    }
    if (!is_look_up(request.path)) return Handling::Unhandled;
    send_answer(response, 200, look_up(request.path));
    return Handling::Handled;
  });
  server.Post(".*", [this](const Request& request, Response& response, const httplib::ContentReader& reader) {
    refuses(request, response, [&] { take_upload(*upload_route(request.path), request, reader, response); });
  });
  server.set_error_handler([](const Request& request, Response& response) {
    if (!response.body.empty()) return;
    send_answer(response, response.status,
                error_answer(request.path, response.status, "the request is not valid HTTP"));
  });
  server.set_logger([this](const Request& request, const Response& response) {
    const bool is_known = is_look_up(request.path) || upload_route(request.path) != nullptr;
    metrics_.count_request(is_known ? request.path : "other", response.status);
  });
}

void Service::admit(const Request& request) const {
  sites_.check(request, server_.listens_on_loopback());
  if (is_preflight(request)) return;
  const Route* route = upload_route(request.path);
  if (route == nullptr && !is_look_up(request.path))
    throw Refusal(404, "there is no such route; POST audio to /transcribe, /v1/audio/transcriptions or /diarize");
  if (route != nullptr ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
    throw Refusal(405, fmt::format("{} takes {}", request.path, route != nullptr ? "POST" : "GET"));
  if (!token_.empty() && request.path != "/" && request.path != "/health") {
    const std::string header = request.get_header_value("Authorization");
    if (ascii_lower(header.substr(0, 7)) != "bearer " || !is_token(trim(std::string_view(header).substr(7)), token_))
      throw Refusal(401, "send this server's token, as the header `Authorization: Bearer TOKEN`");
  }
  if (server_.is_draining()) throw Refusal(503, "the server is shutting down");
  if (route == nullptr) return;
  if (route->work == Work::transcribe && !transcribes_)
    throw Refusal(404, "this server's model tells speakers apart, and cannot transcribe; use /diarize");
  if (route->work == Work::diarize && !diarizes_)
    throw Refusal(404, "this server has no diarizer; start it with --diarizer-path");
  check_upload_head(request, options_);
  if (held_ >= options_.max_queue) throw queue_is_full();
}

Answer Service::look_up(const std::string& path) const {
  if (path == "/") return {kPage, "text/html; charset=utf-8"};
  if (path == "/metrics") return {metrics_.text(held_), "text/plain; version=0.0.4"};
  return {fmt::format(R"({{"status":"OK","transcribes":{},"diarizes":{}}})"
                      "\n",
                      transcribes_, diarizes_)};
}

void Service::take_upload(const Route& route, const Request& request, const httplib::ContentReader& reader,
                          Response& response) {
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> place(&held_, [](auto* held) { --*held; });
  if (++held_ > options_.max_queue) throw queue_is_full();
  Connection& connection = HttpServer::connection();
  Upload upload = read_upload(request, reader, connection, options_);
  const Stopwatch clock;
  const Plan plan = route.plan(upload, options_);
  const auto audio = dsengine::Audio::from_bytes(std::move(upload.audio));
  if (audio.seconds() > options_.max_seconds) {
    throw Refusal(413, fmt::format("the recording lasts {:.1f} s, which is over the limit of {} s", audio.seconds(),
                                   options_.max_seconds));
  }

  const auto transcript = batcher_.run(route.work, audio, [&] { return connection.client_has_left(); });
  if (!transcript) throw Refusal(kClientLeft, "the client closed the connection");
  if (transcript->error) throw dsengine::Error(*transcript->error);
  if (!plan.ignored_fields.empty()) response.set_header("X-Ignored-Fields", plan.ignored_fields);
  send_answer(response, 200, plan.answer(*transcript, audio.seconds()));
  metrics_.time_answer(clock.seconds());
}

}  // namespace ds::serve
