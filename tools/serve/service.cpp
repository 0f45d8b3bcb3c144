#include "tools/serve/service.h"

#include <algorithm>
#include <array>
#include <memory>

#include "common/stopwatch.h"
#include "common/strings.h"
#include "tools/cli/console.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/live_session.h"

namespace ds::serve {
namespace {

constexpr const char* kPage =
#include "serve_page.html.inc"
    ;
constexpr const char* kCaptureScript =
#include "capture.js.inc"
    ;
constexpr int kClientLeft = 499;  // nginx's, which also takes a half-closed connection for that

// Its time does not tell how much of a guess was right.
bool is_token(std::string_view guess, std::string_view token) {
  unsigned difference = guess.size() == token.size() ? 0 : 1;
  for (size_t i = 0; i < guess.size(); ++i)
    difference |= static_cast<unsigned char>(guess[i] ^ token[i % token.size()]);
  return difference == 0;
}

std::vector<std::string> protocols_of(const Request& request) {
  const std::string header = request.header("sec-websocket-protocol");
  std::vector<std::string> protocols;
  for (const std::string_view name : split(header, ',')) protocols.emplace_back(trim(name));
  return protocols;
}

// A browser can give a WebSocket no header but its protocols, so OpenAI's clients put the token among those.
bool has_token(const Request& request, const std::string& token) {
  constexpr std::string_view kBearer = "bearer ", kProtocol = "openai-insecure-api-key.";
  const std::string header = request.header("authorization");
  if (ascii_lower(header).starts_with(kBearer)) return is_token(trim(header.substr(kBearer.size())), token);
  const std::vector<std::string> protocols = protocols_of(request);
  const auto key =
      std::ranges::find_if(protocols, [&](const std::string& name) { return name.starts_with(kProtocol); });
  return key != protocols.end() && is_token(percent_decoded(key->substr(kProtocol.size())), token);
}

// One of a limited number.
class Place {
 public:
  Place(std::atomic<int>& taken, int most, const char* if_full) : taken_(taken) {
    if (++taken_ <= most) return;
    --taken_;
    throw Refusal(429, if_full);
  }
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { --taken_; }

 private:
  std::atomic<int>& taken_;
};

}  // namespace

struct Service::Route {
  enum class Needs { nothing, token, recognizer, diarizer };

  std::string_view path;
  Needs needs;
  Plan (*plan)(const Upload&, const Offer&) = nullptr;  // of a route that takes an upload
};

// An answer, whole or in events, with the headers that every answer has.
class Service::Reply {
 public:
  explicit Reply(Exchange& exchange) : exchange_(exchange) {}

  void send(Response response, bool as_part = false) {
    status = response.status;
    response.headers.insert(headers.begin(), headers.end());
    has_begun = true;
    as_part ? exchange_.send_part(response) : exchange_.send(response);
  }

  std::map<std::string, std::string> headers = {{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}};
  int status = 0;
  bool has_begun = false;

 private:
  Exchange& exchange_;
};

auto Service::route_of(const std::string& path) -> const Route* {
  using enum Route::Needs;
  static constexpr std::array<Route, 10> kRoutes = {
      {{"/", nothing},
       {"/capture.js", nothing},
       {"/health", nothing},
       {"/metrics", token},
       {"/v1/models", token},
       {"/v1/realtime", recognizer},
       {"/transcribe", recognizer, plan_transcribe},
       {"/v1/audio/transcriptions", recognizer, plan_openai_transcription},
       {"/v1/audio/translations", recognizer, plan_openai_translation},
       {"/diarize", diarizer, plan_diarize}}};
  const auto* found = std::ranges::find(kRoutes, path.starts_with("/v1/models/") ? "/v1/models" : path, &Route::path);
  return found == kRoutes.end() ? nullptr : found;
}

Service::Service(const HttpServer& server, const std::vector<cli::Replica>& replicas, const ServeOptions& options,
                 Offer offer, std::string token, SitePolicy sites)
    : server_(server),
      options_(options),
      offer_(std::move(offer)),
      token_(std::move(token)),
      sites_(std::move(sites)),
      devices_(replicas, options, metrics_) {}

void Service::handle(Exchange& exchange) {
  const Request& request = exchange.request();
  const Route* route = route_of(request.path);
  Reply reply(exchange);
  reply.headers.merge(sites_.cors_headers(request));
  try {
    admit(request, route);
    is_preflight(request) ? reply.send({.status = 204}) : answer(*route, exchange, reply);
  } catch (const std::exception& error) {
    const int status = status_of(error);
    if (status == 500) cli::warn(fmt::format("a request for {} failed: {}", request.path, error.what()));
    if (status == 405) reply.headers["Allow"] = route->plan != nullptr ? "POST" : "GET, HEAD";
    const Response response = error_answer(request.path, status, error.what());
    reply.send(reply.has_begun ? as_event(response) : response, reply.has_begun);
    reply.status = status;
  }
  metrics_.count_request(route != nullptr ? std::string(route->path) : "other", reply.status);
}

void Service::admit(const Request& request, const Route* route) const {
  if (!request.is_valid) throw Refusal(400, "the request is not valid HTTP");
  sites_.check(request, server_.listens_on_loopback());
  if (is_preflight(request)) return;
  if (route == nullptr)
    throw Refusal(404, "there is no such route; POST audio to /transcribe, /v1/audio/transcriptions or /diarize");
  if (route->plan != nullptr ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
    throw Refusal(405, fmt::format("{} takes {}", route->path, route->plan != nullptr ? "POST" : "GET"));
  if (!token_.empty() && route->needs != Route::Needs::nothing && !has_token(request, token_))
    throw Refusal(401, "send this server's token, as the header `Authorization: Bearer TOKEN`");
  if (server_.is_draining()) throw Refusal(503, "the server is shutting down");
  if (route->needs == Route::Needs::recognizer && !offer_.transcribes)
    throw Refusal(404, "this server's model tells speakers apart, and cannot transcribe; use /diarize");
  if (route->needs == Route::Needs::diarizer && !offer_.diarizes)
    throw Refusal(404, "this server has no diarizer; start it with --diarizer-path");
}

void Service::answer(const Route& route, Exchange& exchange, Reply& reply) {
  if (route.plan != nullptr) return take_upload(route, exchange, reply);
  if (route.path == "/v1/realtime") return take_stream(exchange, reply);
  if (route.path == "/v1/models") return reply.send(models_answer(exchange.request().path, offer_));
  if (route.path == "/health") return reply.send(health_answer(offer_));
  if (route.path == "/metrics")
    return reply.send({.body = metrics_.text(held_, streams_), .content_type = "text/plain; version=0.0.4"});
  if (route.path == "/capture.js") return reply.send({.body = kCaptureScript, .content_type = "text/javascript"});
  reply.send({.body = kPage, .content_type = "text/html; charset=utf-8"});
}

void Service::take_upload(const Route& route, Exchange& exchange, Reply& reply) {
  const Place place(held_, options_.max_queue, "the server's queue is full; try again shortly");
  Upload upload = read_upload(exchange, options_);
  const Stopwatch clock;
  const Plan plan = route.plan(upload, offer_);
  if (!plan.ignored_fields.empty()) reply.headers["X-Ignored-Fields"] = plan.ignored_fields;
  Job job{plan.work, dsengine::Audio::from_bytes(std::move(upload.audio)), [&] { return exchange.client_has_left(); }};
  const double seconds = job.audio.seconds();
  if (seconds > options_.max_seconds)
    throw Refusal(413, fmt::format("the recording lasts {:.1f} s, which is over the limit of {} s", seconds,
                                   options_.max_seconds));

  std::string told;
  if (plan.tells_early) {
    job.on_text = [&](const std::string& more) {
      reply.send(text_event(more), /*as_part=*/true);
      told += more;
    };
  }
  const auto transcript = devices_.book(seconds)->run(job);
  if (!transcript) throw Refusal(kClientLeft, "the client closed the connection");
  if (transcript->error) throw dsengine::Error(*transcript->error);
  metrics_.time_answer(clock.seconds());
  reply.send(plan.answer({*transcript, seconds, told}), plan.is_in_events);
}

void Service::take_stream(Exchange& exchange, Reply& reply) {
  constexpr double kSecondsOfLoad = 10;
  const Request& request = exchange.request();
  if (!request.wants_websocket) throw Refusal(400, "/v1/realtime takes a WebSocket");
  const Place place(streams_, options_.max_streams,
                    "the server has all the live streams that it takes; try again later");
  const auto socket =
      exchange.accept_websocket(std::ranges::count(protocols_of(request), "realtime") > 0 ? "realtime" : "");
  reply.status = socket ? 101 : 400;
  if (socket)
    run_live_session(*socket, *devices_.book(kSecondsOfLoad), offer_, options_,
                     [this] { return server_.is_draining(); });
}

}  // namespace ds::serve
