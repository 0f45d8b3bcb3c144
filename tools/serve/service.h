#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tools/serve/answers.h"
#include "tools/serve/batcher.h"
#include "tools/serve/http/server.h"
#include "tools/serve/site_policy.h"

namespace ds::serve {

// The routes, and who may use them. Threads may share it.
class Service {
 public:
  Service(const HttpServer& server, const std::vector<cli::Replica>& replicas, const ServeOptions& options, Offer offer,
          std::string token, SitePolicy sites);

  void handle(Exchange& exchange);

 private:
  struct Route;
  class Reply;

  static const Route* route_of(const std::string& path);
  // Throws Refusal.
  void admit(const Request& request, const Route* route) const;
  void answer(const Route& route, Exchange& exchange, Reply& reply);
  void take_upload(const Route& route, Exchange& exchange, Reply& reply);
  void take_stream(Exchange& exchange, Reply& reply);

  const HttpServer& server_;
  ServeOptions options_;
  Offer offer_;
  std::string token_;
  SitePolicy sites_;
  Metrics metrics_;
  Devices devices_;
  std::atomic<int> held_ = 0, streams_ = 0;
};

}  // namespace ds::serve
